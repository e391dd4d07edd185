//! What a launch's arguments let the compiler assume.
//!
//! Each distinct set of facts costs a compile, so they are coarse, and those that cannot matter are
//! left out.

use smallvec::SmallVec;

use crate::ir::{Binary, Convert, Intrinsic, Kernel, Op, Root, Type, Value, walk};

/// Below this, a length or an index is *small*: sums of two, and products by a tile's size, stay
/// cheap.
const SMALL: u64 = 1 << 31;

/// What is known of one launch. The default assumes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts {
    /// For each parameter: how many low bits are zero, and whether it is small.
    params: SmallVec<[(u8, bool); 24]>,
    /// Whether every global id is small.
    is_grid_small: bool,
    /// The axes on which the grid has more workgroups than one dispatch may.
    pub(crate) is_cut: [bool; 3],
}

impl Facts {
    pub(crate) fn zeros(&self, param: u32) -> u32 {
        self.params
            .get(param as usize)
            .map_or(0, |&(zeros, _)| zeros.into())
    }

    pub(crate) fn most(&self, param: u32) -> u64 {
        if self
            .params
            .get(param as usize)
            .is_some_and(|&(_, is_small)| is_small)
        {
            SMALL - 1
        } else {
            u64::MAX
        }
    }

    /// The most workgroups on an axis where each is `size` long.
    pub(crate) fn max_groups(&self, size: u32) -> u32 {
        if self.is_grid_small {
            ((SMALL - 1) / u64::from(size)) as u32
        } else {
            u32::MAX
        }
    }
}

/// Which facts could change a kernel's code.
#[derive(Debug)]
pub struct Relevance {
    /// For each parameter: its alignment, and its size.
    params: Vec<(bool, bool)>,
}

impl Relevance {
    /// Alignment matters where it flows into a wide access or a test of low bits. Size matters to a
    /// 64-bit integer.
    pub fn new(kernel: &Kernel) -> Self {
        let mut params = vec![(false, false); kernel.params.len()];
        let mut definitions = vec![None; kernel.values.len()];
        let mut sets = vec![Vec::new(); kernel.vars.len()];
        let mut pending: Vec<Value> = Vec::new();
        walk(&kernel.body, &mut |inst| {
            inst.result
                .into_iter()
                .for_each(|result| definitions[result.index()] = Some(&inst.op));
            inst.op.operands(|operand| {
                if let Some(&Op::Param(param)) = definitions[operand.index()] {
                    params[param as usize].1 |= kernel.ty(operand) == Type::I64
                        && !matches!(inst.op, Op::Convert(Convert::Bits, _));
                }
            });
            let moved = match inst.op {
                Op::Set { var, value, .. } => return sets[var.index()].push(value),
                Op::Binary(Binary::And, x, mask)
                    if kernel.ty(x).is_int()
                        && matches!(kernel.constant(mask), Some(3 | 7 | 15)) =>
                {
                    return pending.push(x);
                }
                Op::MatrixLoad(tile) | Op::MatrixStore(tile, _) => {
                    pending.push(tile.stride);
                    16
                }
                Op::Intrinsic(ref call) if let Intrinsic::Transfer(op) = call.intrinsic => {
                    op.wanted_alignment()
                }
                Op::Intrinsic(ref call) if matches!(call.intrinsic, Intrinsic::Matrix(_)) => 16,
                Op::Store(_, value) => kernel.ty(value).bytes(),
                _ => inst.result.map_or(0, |result| kernel.ty(result).bytes()),
            };
            if let Some(access) = inst.op.access().filter(|access| moved > access.align) {
                pending.push(access.offset);
                if let Root::Buffer(param) = access.root {
                    params[param as usize].0 = true;
                }
            }
        });
        while let Some(value) = pending.pop() {
            match definitions[value.index()].take() {
                Some(&Op::Param(param)) => params[param as usize].0 = true,
                Some(Op::Intrinsic(call)) if let Intrinsic::Address(of) = call.intrinsic => {
                    params[of.0 as usize].0 = true
                }
                Some(Op::Get { var, .. }) => pending.append(&mut sets[var.index()]),
                Some(Op::Binary(Binary::UDiv | Binary::UShr, ..)) => {}
                Some(
                    op @ (Op::Binary(..)
                    | Op::Select(_)
                    | Op::Convert(Convert::Unsigned | Convert::Signed, _)),
                ) => {
                    op.operands(|operand| pending.push(operand));
                }
                _ => {}
            }
        }
        Self { params }
    }

    pub fn facts(&self, words: &[u64], invocations: [u64; 3], is_cut: [bool; 3]) -> Facts {
        let fact = |(&(alignment, size), &word): (&(bool, bool), &u64)| {
            let zeros = word.trailing_zeros().min(4) as u8;
            (
                if alignment && zeros >= 2 { zeros } else { 0 },
                size && word < SMALL,
            )
        };
        let params = self.params.iter().zip(words).map(fact).collect();
        Facts {
            params,
            is_cut,
            is_grid_small: invocations.iter().all(|&count| count < SMALL),
        }
    }
}

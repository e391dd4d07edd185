//! What a launch's arguments let the compiler assume.
//!
//! Two things about an argument can change a kernel's code a great deal. An aligned one allows wide
//! accesses, and a small one allows 32-bit arithmetic. So the later passes run once for each set of
//! such [`Facts`] that launches bring.
//!
//! Each distinct set costs a compile. The facts are therefore coarse, and [`Relevance`] leaves out
//! those that cannot matter to the kernel. Leaving one out only ever costs speed.

use smallvec::SmallVec;

use crate::ir::{
    Access, Binary, Convert, Inst, Intrinsic, Kernel, Op, Param, Root, Type, Value,
    intrinsic::Address, walk,
};
use crate::passes::tiles::has_tile;

/// Below this, a length or an index is *small*: the sum of two still fits in 32 bits.
const SMALL: u64 = 1 << 31;

/// A buffer of this many bytes is *roomy*: whatever a tile fetches at once fits in it somewhere.
const ROOMY_BYTES: u32 = 128;

/// An alignment below 4 bytes is not worth a compile of its own.
const MIN_ZEROS: u32 = 2;

const MAX_ZEROS: u32 = Access::MAX_ALIGN.ilog2();

/// Facts are gathered on every launch, so they do not allocate for up to this many parameters.
const INLINE_PARAMS: usize = 24;

/// What is known of one launch. The default assumes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts {
    params: SmallVec<[ParamFacts; INLINE_PARAMS]>,
    /// Whether every global id is small.
    is_grid_small: bool,
    /// For each axis, whether the grid has more workgroups there than one dispatch may.
    pub(crate) is_cut: [bool; 3],
}

/// What is known of one word of the arguments. A buffer's word is its address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct ParamFacts {
    /// The number of low bits that are known to be zero.
    zeros: u8,
    is_small: bool,
    /// Whether it is the length of a roomy buffer.
    is_roomy: bool,
}

impl Facts {
    fn param(&self, param: u32) -> ParamFacts {
        self.params.get(param as usize).copied().unwrap_or_default()
    }

    /// The number of low bits of a parameter that are known to be zero.
    pub(crate) fn zeros(&self, param: u32) -> u32 {
        self.param(param).zeros.into()
    }

    /// Whether a buffer that tiles are loaded from is known to be roomy.
    pub(crate) fn is_roomy(&self, buffer: u32) -> bool {
        self.param(buffer + 1).is_roomy
    }

    /// The greatest value that a parameter may have.
    pub(crate) fn max_value(&self, param: u32) -> u64 {
        if self.param(param).is_small {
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
    params: Vec<ParamRelevance>,
}

#[derive(Clone, Copy, Debug, Default)]
struct ParamRelevance {
    /// Whether the parameter flows into the address of an access that could be wider, or into a
    /// test of low bits.
    alignment_matters: bool,
    /// Whether the parameter is used as a 64-bit integer.
    size_matters: bool,
    /// If it is the length of a buffer that tiles are loaded from, the least that is roomy.
    roomy_len: Option<u8>,
}

impl ParamRelevance {
    fn facts(self, word: u64) -> ParamFacts {
        let zeros = word.trailing_zeros().min(MAX_ZEROS);
        let is_worth_noting = self.alignment_matters && zeros >= MIN_ZEROS;
        ParamFacts {
            zeros: if is_worth_noting { zeros as u8 } else { 0 },
            is_small: self.size_matters && word < SMALL,
            is_roomy: self.roomy_len.is_some_and(|len| word >= len.into()),
        }
    }
}

impl Relevance {
    pub fn new(kernel: &Kernel) -> Self {
        let mut search = Search {
            kernel,
            params: vec![ParamRelevance::default(); kernel.params.len()],
            definitions: vec![None; kernel.values.len()],
            stored: vec![Vec::new(); kernel.vars.len()],
            pending: Vec::new(),
        };
        walk(&kernel.body, &mut |inst| search.inst(inst));
        search.trace_alignments();
        Self {
            params: search.params,
        }
    }

    /// The facts of a launch. `words` has an entry for each parameter, and the other two have one
    /// for each axis of the grid.
    pub fn facts(&self, words: &[u64], invocations: [u64; 3], is_cut: [bool; 3]) -> Facts {
        let params = self.params.iter().zip(words);
        Facts {
            params: params.map(|(param, &word)| param.facts(word)).collect(),
            is_grid_small: invocations.iter().all(|&count| count < SMALL),
            is_cut,
        }
    }
}

/// Finds the values whose alignment matters, and traces them back to parameters.
struct Search<'k> {
    kernel: &'k Kernel,
    params: Vec<ParamRelevance>,
    /// The operation behind each value, until the value has been traced.
    definitions: Vec<Option<&'k Op>>,
    /// The values that each variable is set to, until the variable has been traced.
    stored: Vec<Vec<Value>>,
    /// Values whose alignment matters, and that have yet to be traced.
    pending: Vec<Value>,
}

impl<'k> Search<'k> {
    fn inst(&mut self, inst: &'k Inst) {
        if let Some(result) = inst.result {
            self.definitions[result.index()] = Some(&inst.op);
        }
        self.note_sizes(&inst.op);

        match inst.op {
            Op::Set { var, value, .. } => self.stored[var.index()].push(value),
            Op::Binary(Binary::And, tested, mask) if self.is_alignment_mask(mask) => {
                self.pending.push(tested);
            }
            Op::MatrixLoad(memory) | Op::MatrixStore(memory, _) => self.pending.push(memory.stride),
            _ => {}
        }
        if let Some(Root::Buffer(buffer)) = inst.op.access().map(|access| access.root)
            && let Param::Buffer {
                writable: false,
                element_bytes,
            } = self.kernel.params[buffer as usize]
            && has_tile(self.kernel, inst)
        {
            let len = ROOMY_BYTES.div_ceil(element_bytes.max(1));
            self.params[buffer as usize + 1].roomy_len = Some(len as u8);
        }
        if let Some(access) = inst.op.access()
            && self.wanted_alignment(inst) > access.align
        {
            self.pending.push(access.offset);
            if let Root::Buffer(param) = access.root {
                self.params[param as usize].alignment_matters = true;
            }
        }
    }

    fn note_sizes(&mut self, op: &Op) {
        // An `f64` arrives as the bits of a 64-bit integer, whose size means nothing.
        if matches!(op, Op::Convert(Convert::Bits, _)) {
            return;
        }
        op.operands(|operand| {
            if let Some(&Op::Param(param)) = self.definitions[operand.index()]
                && self.kernel.ty(operand) == Type::I64
            {
                self.params[param as usize].size_matters = true;
            }
        });
    }

    /// Whether a mask picks the bits that an alignment of 4, 8 or 16 makes zero.
    fn is_alignment_mask(&self, mask: Value) -> bool {
        matches!(self.kernel.constant(mask), Some(3 | 7 | 15))
    }

    /// The alignment at which an instruction's access is at its fastest.
    fn wanted_alignment(&self, inst: &Inst) -> u32 {
        let result_bytes = inst.result.map_or(0, |value| self.kernel.ty(value).bytes());
        match &inst.op {
            Op::MatrixLoad(_) | Op::MatrixStore(..) => Access::MAX_ALIGN,
            Op::Intrinsic(call) => match call.intrinsic {
                Intrinsic::Transfer(transfer) => transfer.wanted_alignment(),
                Intrinsic::Matrix(_) => Access::MAX_ALIGN,
                _ => result_bytes,
            },
            Op::Store(_, value) => self.kernel.ty(*value).bytes(),
            _ => result_bytes,
        }
    }

    fn trace_alignments(&mut self) {
        while let Some(value) = self.pending.pop() {
            let Some(op) = self.definitions[value.index()].take() else {
                continue;
            };
            match op {
                Op::Param(param) => self.params[*param as usize].alignment_matters = true,
                Op::Intrinsic(call) if let Intrinsic::Address(Address(param)) = call.intrinsic => {
                    self.params[param as usize].alignment_matters = true;
                }
                Op::Get { var, .. } => self.pending.append(&mut self.stored[var.index()]),
                // These lose the low bits of their operand.
                Op::Binary(Binary::UDiv | Binary::UShr, ..) => {}
                Op::Binary(..)
                | Op::Select(_)
                | Op::Convert(Convert::Unsigned | Convert::Signed, _) => {
                    op.operands(|operand| self.pending.push(operand));
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::text::parse;

    fn facts(text: &str, word: u64) -> Facts {
        Relevance::new(&parse(text)).facts(&[word; 5], [64, 1, 1], [false; 3])
    }

    /// The parameters whose alignment a launch notes.
    fn aligned_params(text: &str) -> Vec<u32> {
        let facts = facts(text, 64);
        (0..5).filter(|&param| facts.zeros(param) > 0).collect()
    }

    #[test]
    fn alignment_matters_only_to_an_access_that_could_be_wider() {
        let load = |ty: &str| {
            aligned_params(&format!(
                "%n: i32 = p4
                 %offset: i32 = mul %n, 4
                 %x: {ty} = load p0[%offset] align 4"
            ))
        };
        assert_eq!(load("i32x4"), [0, 4]);
        assert_eq!(load("i32"), [0; 0]);
    }

    #[test]
    fn alignment_is_traced_through_a_variable_and_not_through_a_division() {
        let offset_by = |op: &str| {
            aligned_params(&format!(
                "var offset: i32
                 %n: i32 = p4
                 %derived: i32 = {op} %n, 12
                 offset = %derived
                 %offset: i32 = offset
                 store p2[%offset] align 4, 0_i64"
            ))
        };
        assert_eq!(offset_by("mul"), [2, 4]);
        assert_eq!(offset_by("udiv"), [2]);
    }

    #[test]
    fn alignment_matters_to_the_stride_of_a_matrix() {
        let text = "%stride: i32 = p4
                    %m: a<f16, 16x16> = matrix.load p0[0] align 2 rowmajor(%stride)";
        assert_eq!(aligned_params(text), [0, 4]);
    }

    #[test]
    fn alignment_matters_to_a_test_of_low_bits() {
        let masked_by = |mask: u32| {
            aligned_params(&format!(
                "%address: i64 = address(0)
                 %low: i64 = and %address, {mask}_i64"
            ))
        };
        assert_eq!(masked_by(15), [0]);
        assert_eq!(masked_by(255), [0; 0]);
    }

    #[test]
    fn alignments_are_noted_from_4_to_16() {
        let zeros = |address| facts("%x: i32x4 = load p0[0] align 1", address).zeros(0);
        assert_eq!([1, 2, 4, 8, 16, 32].map(zeros), [0, 0, 2, 3, 4, 4]);
    }

    #[test]
    fn size_matters_to_a_wide_integer_and_not_to_the_bits_of_a_float() {
        let text = "%len: i64 = p1
                    %last: i64 = sub %len, 1_i64
                    %bits: i64 = p3
                    %scale: f64 = convert.bits %bits";
        assert_eq!(facts(text, SMALL - 1).max_value(1), SMALL - 1);
        assert_eq!(facts(text, SMALL).max_value(1), u64::MAX);
        assert_eq!(facts(text, 0).max_value(3), u64::MAX);
    }

    #[test]
    fn one_long_axis_makes_the_grid_large() {
        let relevance = Relevance::new(&parse(""));
        let max_groups = |across| {
            relevance
                .facts(&[], [1, across, 1], [false; 3])
                .max_groups(64)
        };
        assert_eq!(max_groups(SMALL - 1), (1 << 25) - 1);
        assert_eq!(max_groups(SMALL), u32::MAX);
    }
}

//! The elements that each invocation holds.
//!
//! Where the parts are known to hold each element just once, a share is the parts' own elements.
//! Elsewhere element `i` of invocation `n` is number `i * holders + n` in row-major order, and it
//! gets there through workgroup memory.

use spirl_targets::{Dialect, TargetInternals};

use super::{Form, Legalise, Parts, holder, tiled::grid};
use crate::{
    Fault, FaultKind, Trail,
    build::Val,
    catalog::{Support, matrix as rows},
    ir::{
        Access, Block, Compare, Inst, Kernel, Layout, Location, MatrixType, Op, Role, Scope, Tile,
        Type, intrinsic::Cooperative,
    },
};

impl<'b> Legalise<'_, 'b> {
    /// Whether the elements of a native type are dealt evenly. The module checks that.
    pub fn is_even(&self, native: MatrixType) -> bool {
        let is_sum = native.role == Role::Accumulator;
        let is_known = match self.target.dialect {
            Dialect::Vulkan => {
                self.target.quirks().deals_matrices_evenly
                    && (is_sum || native.scope == Scope::Subgroup)
            }
            _ => is_sum && native.component.bytes() == 4,
        };
        is_known && native.elements().is_multiple_of(self.holders(native))
    }

    fn is_direct(&self, form: Form) -> bool {
        let Some(native) = form.native else {
            return !self.is_padded(form.matrix);
        };
        let is_direct = rows::GET.support(self.target) == Support::Native && self.is_even(native);
        if !is_direct {
            self.copy
                .builder
                .kernel_mut()
                .note_emulated(rows::GET.rust, self.copy.builder.here());
        }
        is_direct
    }

    /// The elements that an invocation holds of a native type.
    fn share_len(&self, native: MatrixType) -> u32 {
        let mut opened = self.opened.borrow_mut();
        if !opened.iter().any(|&(known, _)| known == native) {
            opened.push((native, self.copy.builder.here()));
        }
        native.elements() / self.holders(native)
    }

    pub fn elements_of(&self, part: Val<'b>, native: MatrixType) -> Parts<'b> {
        let element = |index| Cooperative::Element(index).call(None, [part.id]);
        (0..self.share_len(native))
            .map(|index| {
                self.copy
                    .builder
                    .op(Type::of(native.component), element(index))
            })
            .collect()
    }

    pub fn part_of(&self, elements: &[Val<'b>], native: MatrixType) -> Val<'b> {
        self.share_len(native);
        self.copy.builder.op(
            Type::Matrix(native),
            Cooperative::Build.call(None, elements.iter().map(|it| it.id)),
        )
    }

    /// The row-major number of each element in a share that is not direct. Padding is past the
    /// last.
    fn numbers(&self, matrix: MatrixType) -> impl Iterator<Item = Val<'b>> + use<'b> {
        let own = holder(self.copy.builder, matrix);
        (0..matrix.elements())
            .step_by(self.holders(matrix) as usize)
            .map(move |first| own + u64::from(first))
    }

    fn slot(&self, scratch: Tile, matrix: MatrixType, number: Val<'b>) -> Access {
        let offset = self.element_offset(
            scratch,
            matrix,
            number.like(0),
            number.umin(u64::from(matrix.elements() - 1)),
        );
        Access {
            offset,
            align: matrix.component.bytes(),
            ..scratch.access
        }
    }

    pub fn open(&self, parts: Parts<'b>, form: Form) -> Parts<'b> {
        let b = self.copy.builder;
        let matrix = form.matrix;
        match (self.is_direct(form), form.native) {
            (true, Some(native)) => parts
                .into_iter()
                .flat_map(|part| self.elements_of(part, native))
                .collect(),
            (true, None) => parts
                .into_iter()
                .map(|part| self.to_element(part, matrix.component))
                .collect(),
            (false, _) => {
                let scratch = self.spill(parts, form);
                let load = |number| {
                    b.op(
                        Type::of(matrix.component),
                        Op::Load(self.slot(scratch, matrix, number)),
                    )
                };
                self.numbers(matrix).map(load).collect()
            }
        }
    }

    pub fn build(&self, elements: Parts<'b>, form: Form) -> Parts<'b> {
        let b = self.copy.builder;
        let matrix = form.matrix;
        match (self.is_direct(form), form.native) {
            (true, Some(native)) => elements
                .chunks(self.share_len(native) as usize)
                .map(|share| self.part_of(share, native))
                .collect(),
            (true, None) => elements
                .into_iter()
                .map(|element| self.to_register(element, matrix.component))
                .collect(),
            (false, _) => {
                let scratch = self.scratch(matrix, Layout::RowMajor, 0);
                for (number, element) in self.numbers(matrix).zip(elements) {
                    let store =
                        || b.effect(Op::Store(self.slot(scratch, matrix, number), element.id));
                    b.when(number.ult(u64::from(matrix.elements())), store);
                }
                b.effect(Op::Barrier(matrix.scope));
                self.load(scratch, form)
            }
        }
    }

    /// The row and then the column of each element of a share.
    pub fn places(&self, form: Form) -> Parts<'b> {
        let matrix = form.matrix;
        let columns = u64::from(form.matrix.columns);
        match (self.is_direct(form), form.native) {
            (true, Some(native)) => {
                let own = self.native_places(native);
                let [down, across] = grid(matrix, native);
                let corner = |part| {
                    [
                        part / across * u32::from(native.rows),
                        part % across * u32::from(native.columns),
                    ]
                };
                let moved = |corner: [u32; 2]| {
                    own.iter()
                        .flat_map(move |at| [0, 1].map(|i| at[i] + u64::from(corner[i])))
                };
                (0..down * across).map(corner).flat_map(moved).collect()
            }
            (true, None) => (0..self.spread(matrix).registers)
                .flat_map(|register| self.place(matrix, register).0)
                .collect(),
            (false, _) => self
                .numbers(matrix)
                .flat_map(|number| [number / columns, number % columns])
                .collect(),
        }
    }

    fn native_places(&self, native: MatrixType) -> Vec<[Val<'b>; 2]> {
        let b = self.copy.builder;
        let ty = Type::Matrix(native);
        let sides = [native.rows, native.columns];
        let along = |is_column: bool, index| {
            let coordinate = if self.target.dialect == Dialect::Vulkan {
                let indices = b.op(ty, Cooperative::Indices(is_column).call(None, []));
                b.op(
                    Type::of(native.component),
                    Cooperative::Element(index).call(None, [indices.id]),
                )
                .to_raw()
            } else {
                let any = b.op(
                    ty,
                    Op::MatrixSplat(b.constant(Type::of(native.component), 0).id),
                );
                b.op(
                    Type::I32,
                    Cooperative::Coordinate(index, is_column).call(None, [any.id]),
                )
            };
            // The mask also shows the range of the coordinate.
            let side = u64::from(sides[usize::from(is_column)]);
            (coordinate.resize(Type::I32) & (side.next_power_of_two() - 1)).umin(side - 1)
        };
        (0..self.share_len(native))
            .map(|index| [along(false, index), along(true, index)])
            .collect()
    }

    /// Where this lane's words of each part lie among a matrix's fragments, and how many bytes are
    /// at each place. `None` unless the parts can be taken as words.
    fn fragments(&self, start: Access, form: Form) -> Option<(MatrixType, Vec<Vec<Access>>, u32)> {
        let native = form
            .native
            .filter(|&native| self.target.dialect == Dialect::Vulkan && self.is_even(native))?;
        let b = self.copy.builder;
        let bytes = native.elements() * native.component.bytes();
        let chunk =
            Some(1 << ((bytes / self.lanes) | 16).trailing_zeros()).filter(|&chunk| chunk >= 4)?;
        let own = b.val(start.offset)
            + (holder(b, native) * u64::from(chunk)).resize(b.val(start.offset).ty());
        let at = |offset: u32| Access {
            offset: (own + u64::from(offset)).id,
            align: start.align.min(chunk),
            ..start
        };
        let part = |part| {
            (part * bytes..(part + 1) * bytes)
                .step_by((chunk * self.lanes) as usize)
                .map(at)
                .collect()
        };
        Some((
            native,
            (0..grid(form.matrix, native).iter().product())
                .map(part)
                .collect(),
            chunk,
        ))
    }

    /// Reads fragments. Where their order cannot be the registers', it is row-major.
    pub fn load_fragments(&self, start: Access, form: Form) -> Parts<'b> {
        let b = self.copy.builder;
        let alone = self.alone(form);
        let Some((native, parts, chunk)) = self.fragments(start, alone) else {
            return self.load(self.dense(start, form.matrix, Layout::RowMajor), form);
        };
        let load = |places: Vec<Access>| {
            let chunks = places
                .into_iter()
                .map(|place| b.op(Type::raw(chunk), Op::Load(place)));
            let words = chunks
                .flat_map(|it| (0..chunk).step_by(4).map(move |at| it.bytes(at, 4)))
                .collect();
            self.part_of(&in_register_order(words, native), native)
        };
        self.reform(parts.into_iter().map(load).collect(), alone, form)
    }

    pub fn store_fragments(&self, start: Access, parts: Parts<'b>, form: Form) {
        let b = self.copy.builder;
        let alone = self.alone(form);
        let Some((native, places, chunk)) = self.fragments(start, alone) else {
            return self.store(
                self.dense(start, form.matrix, Layout::RowMajor),
                form,
                parts,
            );
        };
        for (part, places) in self.reform(parts, form, alone).into_iter().zip(places) {
            let elements: Vec<_> = self
                .elements_of(part, native)
                .into_iter()
                .map(Val::to_raw)
                .collect();
            let words = elements
                .chunks(4 / native.component.bytes() as usize)
                .map(|word| b.join(word))
                .collect();
            for (words, place) in in_register_order(words, native)
                .chunks(chunk as usize / 4)
                .zip(places)
            {
                b.effect(Op::Store(place, b.join(words).id));
            }
        }
    }
}

/// NVIDIA numbers the middle two words of a left factor in the other order than its multiply takes
/// them. Swapping them in memory saves moving them after each load.
fn in_register_order<'b>(mut words: Parts<'b>, native: MatrixType) -> Parts<'b> {
    if native.role == Role::A && words.len() == 4 {
        words.swap(1, 2);
    }
    words
}

/// Starts the kernel with a fault unless the driver gives each invocation `len` elements of a type.
/// It folds this away.
pub fn check_length(kernel: &mut Kernel, native: MatrixType, len: u32, at: Location) {
    let message =
        "the driver deals the elements of this matrix unevenly, which spirl did not expect of it";
    kernel.faults.push(Fault::new(
        FaultKind::Panic,
        message,
        Trail {
            frames: vec![(kernel.name, at)],
        },
    ));
    let constants = [
        (Type::of(native.component), 0),
        (Type::I32, len),
        (Type::I32, kernel.faults.len() as u32 - 1),
    ];
    let [zero, len, fault] = constants.map(|(ty, bits)| kernel.add_value(ty, Some(bits.into())));
    let [any, found, differs] =
        [Type::Matrix(native), Type::I32, Type::Bool].map(|ty| kernel.add_value(ty, None));
    let inst = |result, op| Inst { result, op, at };
    let then: Block = vec![inst(None, Op::Report(fault)), inst(None, Op::Return)];
    let check = [
        inst(Some(any), Op::MatrixSplat(zero)),
        inst(Some(found), Cooperative::Length.call(None, [any])),
        inst(Some(differs), Op::Compare(Compare::Ne, found, len)),
        inst(
            None,
            Op::If {
                condition: differs,
                then,
                otherwise: Vec::new(),
            },
        ),
    ];
    kernel.body.splice(..0, check);
}

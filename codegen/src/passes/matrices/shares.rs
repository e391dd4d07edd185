//! The elements that each invocation holds of a matrix, which are its *share*.
//!
//! A kernel may read its share, build a matrix from one, and ask where each element lies. It is
//! promised that the shares hold every element just once. There are two ways to keep that promise:
//!
//! - Directly. The share is what the parts hold anyway, if they are known to have no padding and no
//!   duplicates.
//! - Through workgroup memory. Element `i` of invocation `n` is then number `i * holders + n`, in
//!   row-major order. A number past the last element is padding. A matrix of several native parts
//!   goes one part at a time, unless that would need padding.

use spirl_targets::{Dialect, TargetInternals};

use super::{
    Coordinates, Form, Legalise, Operand, Parts, holder, holders, is_plain_accumulator,
    memory::{Space, offset_in_line},
    tiled::Grid,
};
use crate::{
    Fault, FaultKind, Trail,
    build::Val,
    catalog::{Row, Support, matrix as rows},
    ir::{
        Access, Compare, Inst, Kernel, Layout, Location, MatrixAccess, MatrixType, Op, Role, Scope,
        Type, intrinsic::Cooperative,
    },
    passes::columns,
};

/// How a share is reached.
enum Route {
    /// It is the elements of parts of this native type.
    Native(MatrixType),
    /// It is the registers of an emulated matrix.
    Registers,
    /// It is the shares of parts of this native type, each of which goes through memory.
    PartByPart(MatrixType),
    Memory,
}

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Row,
    Column,
}

/// Whole shares.
impl<'b> Legalise<'_, 'b> {
    fn route(&self, form: Form) -> Route {
        let Some(native) = form.native else {
            let is_padded = self.is_padded(form.matrix);
            return if is_padded {
                Route::Memory
            } else {
                Route::Registers
            };
        };
        let is_native = |row: &Row| row.support(self.target) == Support::Native;
        let can_locate =
            is_native(&rows::COORDINATES) || is_plain_accumulator(native, self.copy.old);
        if self.is_in_columns || is_native(&rows::GET) && can_locate && self.is_dealt_evenly(native)
        {
            return Route::Native(native);
        }
        self.note_emulated(&rows::GET);
        if native != form.matrix && native.elements().is_multiple_of(self.holders(native)) {
            return Route::PartByPart(native);
        }
        Route::Memory
    }

    /// This invocation's share of a matrix.
    pub fn open(&self, value: Operand<'b>) -> Vec<Val<'b>> {
        let matrix = value.form.matrix;
        match self.route(value.form) {
            Route::Native(native) => {
                let parts = value.parts.into_iter();
                parts
                    .flat_map(|part| self.elements_of(part, native))
                    .collect()
            }
            Route::Registers => {
                let to_element = |register| self.to_element(register, matrix.component);
                value.parts.into_iter().map(to_element).collect()
            }
            Route::PartByPart(_) => {
                let parts = value.parts.into_iter().map(Operand::of_part);
                parts.flat_map(|part| self.open(part)).collect()
            }
            Route::Memory => {
                let scratch = self.spill(value);
                let load = |number| {
                    let access = numbered_element(scratch, matrix, number);
                    self.b.op(Type::of(matrix.component), Op::Load(access))
                };
                self.numbers(matrix).map(load).collect()
            }
        }
    }

    /// The matrix of which this invocation has `share`.
    pub fn build(&self, share: &[Val<'b>], form: Form) -> Parts<'b> {
        let b = self.b;
        let matrix = form.matrix;
        match self.route(form) {
            Route::Native(native) => share
                .chunks(self.share_len(native) as usize)
                .map(|elements| self.part_of(elements, native))
                .collect(),
            Route::Registers => share
                .iter()
                .map(|&element| self.to_register(element, matrix.component))
                .collect(),
            Route::PartByPart(native) => share
                .chunks((native.elements() / self.holders(native)) as usize)
                .flat_map(|elements| self.build(elements, Form::of_part(native)))
                .collect(),
            Route::Memory => {
                let scratch = self.scratch(matrix, Layout::RowMajor, Space::First);
                for (number, element) in self.numbers(matrix).zip(share) {
                    let is_element = number.ult(u64::from(matrix.elements()));
                    b.when(is_element, || {
                        let access = numbered_element(scratch, matrix, number);
                        b.effect(Op::Store(access, element.id));
                    });
                }
                b.effect(Op::Barrier(matrix.scope));
                self.load(scratch, form)
            }
        }
    }

    /// Where each element of this invocation's share lies.
    pub fn locate(&self, form: Form) -> Vec<Coordinates<'b>> {
        let matrix = form.matrix;
        match self.route(form) {
            Route::Native(native) => in_every_part(matrix, native, &self.locate_in_part(native)),
            Route::PartByPart(native) => {
                in_every_part(matrix, native, &self.locate(Form::of_part(native)))
            }
            Route::Registers => (0..self.spread(matrix).registers)
                .map(|register| self.contents(matrix, self.b.u32(register)).at)
                .collect(),
            Route::Memory => {
                let columns = u64::from(matrix.columns);
                let locate = |number| Coordinates {
                    row: number / columns,
                    column: number % columns,
                };
                self.numbers(matrix).map(locate).collect()
            }
        }
    }

    /// The number of each element of a share that goes through memory.
    fn numbers(&self, matrix: MatrixType) -> impl Iterator<Item = Val<'b>> + use<'b> {
        let own = holder(self.b, matrix);
        (0..matrix.elements())
            .step_by(self.holders(matrix) as usize)
            .map(move |first| own + u64::from(first))
    }
}

/// Where a share's elements lie in a matrix, given where they lie in each of its parts.
fn in_every_part<'b>(
    matrix: MatrixType,
    native: MatrixType,
    in_part: &[Coordinates<'b>],
) -> Vec<Coordinates<'b>> {
    let mut all = Vec::new();
    for corner in Grid::new(matrix, native).corners() {
        all.extend(in_part.iter().map(|at| Coordinates {
            row: at.row + u64::from(corner.row),
            column: at.column + u64::from(corner.column),
        }));
    }
    all
}

/// The element with this number in a dense row-major matrix. Padding stands for the last element.
fn numbered_element(scratch: MatrixAccess, matrix: MatrixType, number: Val<'_>) -> Access {
    let position = number.umin(u64::from(matrix.elements() - 1));
    Access {
        offset: offset_in_line(scratch, matrix, number.like(0), position),
        align: matrix.component.bytes(),
        ..scratch.access
    }
}

/// The shares of native parts.
impl<'b> Legalise<'_, 'b> {
    /// Whether the driver is known to give each holder of a native type the same number of
    /// elements, and no element to two. No specification promises that, so the module checks it.
    pub fn is_dealt_evenly(&self, native: MatrixType) -> bool {
        let is_accumulator = native.role == Role::Accumulator;
        let is_known = if self.target.dialect == Dialect::Vulkan {
            self.target.quirks().deals_matrices_evenly
                && (is_accumulator || native.scope == Scope::Subgroup)
        } else {
            self.is_in_columns || is_accumulator && native.component.bytes() == 4
        };
        let is_known = is_known || is_plain_accumulator(native, self.copy.old);
        is_known && native.elements().is_multiple_of(self.holders(native))
    }

    /// Notes that the kernel counts on a native type being dealt evenly.
    fn rely_on_share_len(&self, native: MatrixType) {
        if !self.is_in_columns {
            Opened::note(&mut self.opened.borrow_mut(), native, self.b.here());
        }
    }

    fn share_len(&self, native: MatrixType) -> u32 {
        self.rely_on_share_len(native);
        native.elements() / self.holders(native)
    }

    pub fn elements_of(&self, part: Val<'b>, native: MatrixType) -> Vec<Val<'b>> {
        (0..self.share_len(native))
            .map(|index| self.element_of(part, native, index))
            .collect()
    }

    fn element_of(&self, part: Val<'b>, native: MatrixType, index: u32) -> Val<'b> {
        let element = Cooperative::Element(index).call(None, [part.id]);
        self.b.op(Type::of(native.component), element)
    }

    pub fn part_of(&self, elements: &[Val<'b>], native: MatrixType) -> Val<'b> {
        self.rely_on_share_len(native);
        let build = Cooperative::Build.call(None, elements.iter().map(|element| element.id));
        self.b.op(Type::Matrix(native), build)
    }

    fn locate_in_part(&self, native: MatrixType) -> Vec<Coordinates<'b>> {
        if self.is_in_columns {
            return columns::layout::places(self.b, native, self.lanes);
        }
        if rows::COORDINATES.support(self.target) != Support::Native {
            return self.locate_by_loading(native);
        }
        let locate = |index| Coordinates {
            row: self.coordinate_in_part(native, index, Axis::Row),
            column: self.coordinate_in_part(native, index, Axis::Column),
        };
        (0..self.share_len(native)).map(locate).collect()
    }

    fn coordinate_in_part(&self, native: MatrixType, index: u32, axis: Axis) -> Val<'b> {
        let b = self.b;
        let ty = Type::Matrix(native);
        let is_column = axis == Axis::Column;
        let coordinate = if self.target.dialect == Dialect::Vulkan {
            // Vulkan cannot be asked, but it can make a matrix of coordinates.
            let indices = b.op(ty, Cooperative::Indices(is_column).call(None, []));
            self.element_of(indices, native, index).to_raw()
        } else {
            let zero = b.constant(Type::of(native.component), 0);
            let any_matrix = b.op(ty, Op::MatrixSplat(zero.id));
            let query = Cooperative::Coordinate(index, is_column).call(None, [any_matrix.id]);
            b.op(Type::I32, query)
        };
        let side = u64::from(match axis {
            Axis::Row => native.rows,
            Axis::Column => native.columns,
        });
        // Only the low bits are the coordinate. Taking them also shows `ranges` its bounds.
        let low_bits = coordinate.resize(Type::I32) & (side.next_power_of_two() - 1);
        low_bits.umin(side - 1)
    }
}

/// A native type whose elements the kernel reaches.
pub struct Opened {
    native: MatrixType,
    /// Where that first happens.
    at: Location,
}

impl Opened {
    /// Adds a type to a list, unless it is there already.
    pub fn note(all: &mut Vec<Self>, native: MatrixType, at: Location) {
        if !all.iter().any(|known| known.native == native) {
            all.push(Self { native, at });
        }
    }

    /// Makes the kernel start with a fault unless the driver's shares are as long as this pass took
    /// them to be. The driver folds the test away.
    pub fn check_share_len(self, kernel: &mut Kernel) {
        let Self { native, at } = self;
        let message = "the driver deals the elements of this matrix unevenly, which spirl did not \
                       expect of it";
        let trail = Trail {
            frames: vec![(kernel.name, at)],
        };
        let fault_index = kernel.faults.len() as u64;
        kernel
            .faults
            .push(Fault::new(FaultKind::Panic, message, trail));

        let len = native.elements() / holders(kernel, native);
        let zero = kernel.add_value(Type::of(native.component), Some(0));
        let expected = kernel.add_value(Type::I32, Some(len.into()));
        let fault = kernel.add_value(Type::I32, Some(fault_index));
        let any_matrix = kernel.add_value(Type::Matrix(native), None);
        let found = kernel.add_value(Type::I32, None);
        let differs = kernel.add_value(Type::Bool, None);
        // The outcome is the same in every invocation, so they can all simply return.
        let leave = Op::If {
            condition: differs,
            then: vec![
                Inst::effect(Op::Report(fault), at),
                Inst::effect(Op::Return, at),
            ],
            otherwise: Vec::new(),
        };
        let test = [
            Inst::defining(any_matrix, Op::MatrixSplat(zero), at),
            Inst::defining(found, Cooperative::Length.call(None, [any_matrix]), at),
            Inst::defining(differs, Op::Compare(Compare::Ne, found, expected), at),
            Inst::effect(leave, at),
        ];
        kernel.body.splice(..0, test);
    }
}

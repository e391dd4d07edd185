//! Matrices as scalars spread over the lanes of a subgroup, multiplied through shuffles.
//!
//! Elements are numbered column by column in an A matrix, and row by row in the others. Element `e`
//! is register `e / lanes` of lane `e % lanes`. Lines are padded to divide the subgroup's width or
//! to be a multiple of it. Then, in each step of a product, all lanes want the same register of the
//! others, which is all that a shuffle can give. A workgroup's matrix has no such padding, and is
//! multiplied through workgroup memory.

use super::{Legalise, Parts, holder};
use crate::{
    build::Val,
    ir::{
        Access, Binary, Builtin, Component, Convert, Layout, MatrixType, Op, Role, Scope, Tile,
        Type,
    },
};

/// How one matrix lies across the lanes.
pub struct Spread {
    order: Layout,
    /// The padded length of a line.
    pitch: u32,
    pub registers: u32,
}

/// Elements are held at full width, already rounded to their own type.
pub fn register_type(component: Component) -> Type {
    if component.is_float() {
        Type::F32
    } else {
        Type::I32
    }
}

impl<'b> Legalise<'_, 'b> {
    pub fn spread(&self, matrix: MatrixType) -> Spread {
        let order = if matrix.role == Role::A {
            Layout::ColumnMajor
        } else {
            Layout::RowMajor
        };
        let (lines, len) = matrix.lines(order);
        let padded = len
            .next_power_of_two()
            .min(len.next_multiple_of(self.lanes));
        let pitch = if matrix.scope == Scope::Subgroup {
            padded
        } else {
            len
        };
        Spread {
            order,
            pitch,
            registers: (lines * pitch).div_ceil(self.holders(matrix)),
        }
    }

    pub fn to_register(&self, element: Val<'b>, component: Component) -> Val<'b> {
        match component {
            Component::I8 => element.convert(Convert::Signed, Type::I32),
            Component::U8 => element.resize(Type::I32),
            _ => element.widen_float(component, &self.target.features),
        }
    }

    pub fn to_element(&self, register: Val<'b>, component: Component) -> Val<'b> {
        if component.bytes() == 1 {
            register.resize(Type::I8)
        } else {
            register.narrow_float(component, &self.target.features)
        }
    }

    pub fn round(&self, register: Val<'b>, component: Component) -> Val<'b> {
        self.to_register(self.to_element(register, component), component)
    }

    pub fn is_padded(&self, matrix: MatrixType) -> bool {
        self.spread(matrix).registers * self.holders(matrix) != matrix.elements()
    }

    /// The row and the column of this invocation's register, and whether it is an element and not
    /// padding.
    pub fn place(&self, matrix: MatrixType, register: u32) -> ([Val<'b>; 2], Val<'b>) {
        let Spread { order, pitch, .. } = self.spread(matrix);
        let own = holder(self.copy.builder, matrix);
        let (lines, len) = matrix.lines(order);
        let first = register * self.holders(matrix);
        // In a subgroup no sum of the two terms carries into the next line, so the constant one can
        // stay outermost.
        let (own, first) = if matrix.scope == Scope::Subgroup {
            (own, first)
        } else {
            (own + u64::from(first), 0)
        };
        let line = own / u64::from(pitch) + u64::from(first / pitch);
        let position = own % u64::from(pitch) + u64::from(first % pitch);
        let is_element = line.ult(u64::from(lines)) & position.ult(u64::from(len));
        (
            matrix.place(
                order,
                [
                    line.umin(u64::from(lines - 1)),
                    position.umin(u64::from(len - 1)),
                ],
            ),
            is_element,
        )
    }

    fn locate(&self, tile: Tile, matrix: MatrixType, register: u32) -> (Access, Val<'b>) {
        let (at, is_element) = self.place(matrix, register);
        (self.element(tile, matrix, at), is_element)
    }

    pub fn load_emulated(&self, tile: Tile, matrix: MatrixType) -> Parts<'b> {
        let b = self.copy.builder;
        let ty = Type::of(matrix.component);
        let registers = self.spread(matrix).registers;
        let is_padded = self.is_padded(matrix);
        let load = |register| {
            let (access, is_element) = self.locate(tile, matrix, register);
            if !is_padded {
                return b.op(ty, Op::Load(access));
            }
            // A lane that read another's element as its padding would race with a store to the same
            // tile.
            let element = b.local(b.constant(ty, 0));
            b.when(is_element, || element.set(b.op(ty, Op::Load(access))));
            element.get()
        };
        (0..registers)
            .map(|register| self.to_register(load(register), matrix.component))
            .collect()
    }

    pub fn store_emulated(&self, tile: Tile, matrix: MatrixType, parts: Parts<'b>) {
        let b = self.copy.builder;
        for (part, register) in parts.into_iter().zip(0..) {
            let (access, is_element) = self.locate(tile, matrix, register);
            b.when(is_element, || {
                b.effect(Op::Store(
                    access,
                    self.to_element(part, matrix.component).id,
                ))
            });
        }
    }

    pub fn multiply_emulated(
        &self,
        operands: [Parts<'b>; 3],
        left: MatrixType,
        result: MatrixType,
    ) -> Parts<'b> {
        let b = self.copy.builder;
        let lanes = u64::from(self.lanes);
        let ty = register_type(result.component);
        let registers = operands[2].len() as u32;
        let [a, x, sums] = operands.map(|parts| {
            let var = b.var(ty, parts.len() as u32);
            parts
                .into_iter()
                .zip(0..)
                .for_each(|(part, index)| b.set(var, b.u32(index), part));
            var
        });
        let height = u64::from(self.spread(left).pitch);
        let width = u64::from(self.spread(result).pitch);
        let lane = self.builtin(Builtin::Lane);
        b.count(b.u32(0), b.u32(left.columns.into()), 1, |k| {
            let mut fetched = Vec::new();
            // The element of `var` whose number is `shared` in every lane plus `own` in this one.
            let mut fetch = |var, shared: Val<'b>, own: Option<Val<'b>>| {
                if let Some(&(_, value)) = fetched.iter().find(|(key, _)| *key == (var, shared.id))
                {
                    return value;
                }
                let value = b.get(var, shared / lanes);
                let value = own.map_or(value, |own| {
                    b.op(
                        ty,
                        Op::Shuffle {
                            value: value.id,
                            lane: ((shared + own) % lanes).id,
                        },
                    )
                });
                fetched.push(((var, shared.id), value));
                value
            };
            for register in 0..registers {
                let first = u64::from(register) * lanes;
                let from_left = fetch(a, k * height + first / width, Some(lane / width));
                let from_right = fetch(
                    x,
                    k * width + first % width,
                    (width < lanes).then(|| lane % width),
                );
                b.set(
                    sums,
                    b.u32(register),
                    self.add_product(from_left, from_right, b.get(sums, b.u32(register))),
                );
            }
        });
        (0..registers)
            .map(|register| self.round(b.get(sums, b.u32(register)), result.component))
            .collect()
    }

    /// The product of a workgroup's matrices, whose factors go through workgroup memory.
    pub fn multiply_in_memory(
        &self,
        [a, x, sums]: [Parts<'b>; 3],
        [left, right, result]: [MatrixType; 3],
    ) -> Parts<'b> {
        let b = self.copy.builder;
        let tiles = [
            self.scratch(left, Layout::RowMajor, 0),
            self.scratch(right, Layout::RowMajor, 1),
        ];
        self.store_emulated(tiles[0], left, a);
        self.store_emulated(tiles[1], right, x);
        b.effect(Op::Barrier(Scope::Workgroup));
        let sums: Vec<_> = sums.into_iter().map(|sum| b.local(sum)).collect();
        b.count(b.u32(0), b.u32(left.columns.into()), 1, |k| {
            for (sum, register) in sums.iter().zip(0..) {
                let [row, column] = self.place(result, register).0;
                let [a, x] = [(tiles[0], left, [row, k]), (tiles[1], right, [k, column])].map(
                    |(tile, matrix, at)| {
                        self.to_register(
                            b.op(
                                Type::of(matrix.component),
                                Op::Load(self.element(tile, matrix, at)),
                            ),
                            matrix.component,
                        )
                    },
                );
                sum.set(self.add_product(a, x, sum.get()));
            }
        });
        sums.iter()
            .map(|sum| self.round(sum.get(), result.component))
            .collect()
    }

    fn add_product(&self, left: Val<'b>, right: Val<'b>, sum: Val<'b>) -> Val<'b> {
        match sum.ty() {
            Type::F32 => self
                .copy
                .builder
                .op(Type::F32, Op::MulAdd([left.id, right.id, sum.id])),
            _ => left.binary(Binary::Mul, right) + sum,
        }
    }
}

//! Matrices as scalars spread over the invocations that hold them.
//!
//! Each part is one scalar in every lane, and is called a *register*. Elements are numbered column
//! by column in a left factor, and row by row in the others. Element `e` is register `e / lanes` of
//! lane `e % lanes`.
//!
//! A subgroup multiplies through shuffles. In a shuffle every lane offers the same register, so in
//! each step of the product all lanes must want the same register of the others. That holds if a
//! line either divides the subgroup's width or is a multiple of it, and lines are padded to make it
//! so. On 8 lanes, a 3×3 accumulator has lines of 4, and lies like this:
//!
//! | Lane | 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 |
//! |---|---|---|---|---|---|---|---|---|
//! | Register 0 | 0,0 | 0,1 | 0,2 | padding | 1,0 | 1,1 | 1,2 | padding |
//! | Register 1 | 2,0 | 2,1 | 2,2 | padding | padding | padding | padding | padding |
//!
//! A workgroup has no shuffles. Its lines are not padded, and it multiplies through workgroup
//! memory.

use rustc_hash::FxHashMap;
use spirl_targets::Target;

use super::{
    Coordinates, Legalise, Operand, Parts, holder,
    memory::{Space, element},
};
use crate::{
    build::{Builder, Val},
    ir::{
        Builtin, Component, Convert, Layout, MatrixAccess, MatrixType, Op, Role, Scope, Type,
        Value, Var,
    },
};

/// How one matrix lies across its holders.
pub struct Spread {
    /// The order in which its elements are numbered.
    order: Layout,
    /// The length of a line, with its padding.
    pitch: u32,
    pub registers: u32,
}

/// What one register holds in this invocation.
pub struct Contents<'b> {
    /// Where the element lies. For padding, this is some element of the matrix all the same.
    pub at: Coordinates<'b>,
    /// False for padding.
    is_element: Val<'b>,
}

/// A register holds its element at full width, already rounded to the element's own type.
pub fn register_type(component: Component) -> Type {
    match component {
        Component::F64 => Type::F64,
        _ if component.is_float() => Type::F32,
        _ => Type::I32,
    }
}

pub fn to_register<'b>(element: Val<'b>, component: Component, target: &Target) -> Val<'b> {
    match component {
        Component::I8 => element.convert(Convert::Signed, Type::I32),
        Component::U8 => element.resize(Type::I32),
        _ => element.widen_float(component, &target.features),
    }
}

pub fn to_element<'b>(register: Val<'b>, component: Component, target: &Target) -> Val<'b> {
    match component {
        Component::I8 | Component::U8 => register.resize(Type::I8),
        _ => register.narrow_float(component, &target.features),
    }
}

/// Reads a register of another lane. An `F64` goes as two words.
pub fn shuffle<'b>(register: Val<'b>, lane: Val<'b>) -> Val<'b> {
    let b = register.builder;
    if register.ty() == Type::F64 {
        let words = [0, 4].map(|start| shuffle(register.to_raw().bytes(start, 4), lane));
        return b.join(&words).bits(Type::F64);
    }
    let op = Op::Shuffle {
        value: register.id,
        lane: lane.id,
    };
    b.op(register.ty(), op)
}

/// Registers.
impl<'b> Legalise<'_, 'b> {
    pub fn spread(&self, matrix: MatrixType) -> Spread {
        let order = match matrix.role {
            Role::A => Layout::ColumnMajor,
            Role::B | Role::Accumulator => Layout::RowMajor,
        };
        let (lines, len) = matrix.lines(order);
        let pitch = match matrix.scope {
            Scope::Subgroup if len <= self.lanes => len.next_power_of_two(),
            Scope::Subgroup => len.next_multiple_of(self.lanes),
            Scope::Workgroup => len,
        };
        Spread {
            order,
            pitch,
            registers: (lines * pitch).div_ceil(self.holders(matrix)),
        }
    }

    pub fn is_padded(&self, matrix: MatrixType) -> bool {
        self.spread(matrix).registers * self.holders(matrix) != matrix.elements()
    }

    pub fn contents(&self, matrix: MatrixType, register: Val<'b>) -> Contents<'b> {
        let spread = self.spread(matrix);
        let pitch = u64::from(spread.pitch);
        let own = holder(self.b, matrix);
        let first = register * u64::from(self.holders(matrix));
        let (line, position) = match matrix.scope {
            // Thanks to the padding, `own + first` never carries into the next line. So the terms
            // can be divided apart, which lets all registers share the division.
            Scope::Subgroup => (own / pitch + first / pitch, own % pitch + first % pitch),
            Scope::Workgroup => ((own + first) / pitch, (own + first) % pitch),
        };

        let (lines, len) = matrix.lines(spread.order);
        let is_element = line.ult(u64::from(lines)) & position.ult(u64::from(len));
        let line = line.umin(u64::from(lines - 1));
        let position = position.umin(u64::from(len - 1));
        // For these two layouts the map from rows and columns to lines is its own inverse.
        let [row, column] = matrix.place(spread.order, [line, position]);
        Contents {
            at: Coordinates { row, column },
            is_element,
        }
    }

    pub fn to_register(&self, element: Val<'b>, component: Component) -> Val<'b> {
        to_register(element, component, self.target)
    }

    pub fn to_element(&self, register: Val<'b>, component: Component) -> Val<'b> {
        to_element(register, component, self.target)
    }

    /// Rounds a register to the nearest value that an element can have.
    pub fn round(&self, register: Val<'b>, component: Component) -> Val<'b> {
        self.to_register(self.to_element(register, component), component)
    }
}

/// Loads and stores.
impl<'b> Legalise<'_, 'b> {
    pub fn load_emulated(&self, memory: MatrixAccess, matrix: MatrixType) -> Parts<'b> {
        let b = self.b;
        let ty = Type::of(matrix.component);
        let load = |register| {
            let contents = self.contents(matrix, register);
            let load = Op::Load(element(memory, matrix, contents.at));
            let loaded = if self.is_padded(matrix) {
                // A lane that read another's element as its padding would race with a later store
                // of the same matrix.
                let loaded = b.local(b.constant(ty, 0));
                b.when(contents.is_element, || loaded.set(b.op(ty, load)));
                loaded.get()
            } else {
                b.op(ty, load)
            };
            self.to_register(loaded, matrix.component)
        };
        let count = self.spread(matrix).registers;
        if self.rolls_registers(count) {
            return self.make_in_loop(register_type(matrix.component), count, load);
        }
        (0..count).map(|register| load(b.u32(register))).collect()
    }

    pub fn store_emulated(&self, memory: MatrixAccess, matrix: MatrixType, registers: &[Val<'b>]) {
        let b = self.b;
        let store = |register, value| {
            let contents = self.contents(matrix, register);
            let access = element(memory, matrix, contents.at);
            b.when(contents.is_element, || {
                let stored = self.to_element(value, matrix.component);
                b.effect(Op::Store(access, stored.id));
            });
        };
        let count = registers.len() as u32;
        if self.rolls_registers(count) {
            let array = self.as_array(registers);
            return self.in_loop(count, |register| store(register, b.get(array, register)));
        }
        for (&value, register) in registers.iter().zip(0..) {
            store(b.u32(register), value);
        }
    }
}

/// Products. Step `k` adds the product of column `k` of the left factor and row `k` of the right.
impl<'b> Legalise<'_, 'b> {
    /// The product of a subgroup's matrices.
    pub fn multiply_by_shuffles(
        &self,
        left: Operand<'b>,
        right: Operand<'b>,
        sums: Operand<'b>,
    ) -> Parts<'b> {
        let b = self.b;
        let result = sums.form.matrix;
        let ty = register_type(result.component);
        let lanes = u64::from(self.lanes);
        let height = u64::from(self.spread(left.form.matrix).pitch);
        let width = u64::from(self.spread(result).pitch);
        let depth = u32::from(left.form.matrix.columns);
        let registers = sums.parts.len() as u32;

        // The steps are a loop, which needs the registers in arrays to index them.
        let left = self.as_array(&left.parts);
        let right = self.as_array(&right.parts);
        let factors = |fetcher: &mut Fetcher<'b>, lane: Val<'b>, k: Val<'b>, register: Val<'b>| {
            // This lane's sum is in row `first / width + lane / width`, and in column
            // `first % width + lane % width`.
            let first = register * lanes;
            let x = fetcher.fetch(left, k * height + first / width, Some(lane / width));
            let in_right = k * width + first % width;
            // Where a row fills the subgroup, each lane has the element that it needs.
            let lane_in_row = (width < lanes).then(|| lane % width);
            [x, fetcher.fetch(right, in_right, lane_in_row)]
        };
        if self.rolls_registers(registers) {
            let addends = self.as_array(&sums.parts);
            let lane = b.op(Type::I32, Op::Builtin(Builtin::Lane));
            return self.make_in_loop(ty, registers, |register| {
                let sum = b.local(b.get(addends, register));
                self.in_loop(depth, |k| {
                    let [x, y] = factors(&mut Fetcher::new(lanes), lane, k, register);
                    sum.set(add_product(x, y, sum.get()));
                });
                self.round(sum.get(), result.component)
            });
        }

        let sums = array_of(b, ty, &sums.parts);
        let lane = b.op(Type::I32, Op::Builtin(Builtin::Lane));
        b.count(b.u32(0), b.u32(depth), 1, |k| {
            let mut fetcher = Fetcher::new(lanes);
            for register in (0..registers).map(|register| b.u32(register)) {
                let [x, y] = factors(&mut fetcher, lane, k, register);
                let sum = b.get(sums, register);
                b.set(sums, register, add_product(x, y, sum));
            }
        });
        (0..registers)
            .map(|register| self.round(b.get(sums, b.u32(register)), result.component))
            .collect()
    }

    /// The product of a workgroup's matrices.
    pub fn multiply_in_memory(
        &self,
        left: Operand<'b>,
        right: Operand<'b>,
        sums: Operand<'b>,
    ) -> Parts<'b> {
        let b = self.b;
        let left_type = left.form.matrix;
        let right_type = right.form.matrix;
        let result = sums.form.matrix;
        let left_memory = self.scratch(left_type, Layout::RowMajor, Space::First);
        let right_memory = self.scratch(right_type, Layout::RowMajor, Space::Second);
        self.store_emulated(left_memory, left_type, &left.parts);
        self.store_emulated(right_memory, right_type, &right.parts);
        b.effect(Op::Barrier(Scope::Workgroup));

        let sums: Vec<_> = sums.parts.iter().map(|&sum| b.local(sum)).collect();
        b.count(b.u32(0), b.u32(left_type.columns.into()), 1, |k| {
            for (sum, register) in sums.iter().zip(0..) {
                let at = self.contents(result, b.u32(register)).at;
                let x = self.load_register(left_memory, left_type, Coordinates { column: k, ..at });
                let y = self.load_register(right_memory, right_type, Coordinates { row: k, ..at });
                sum.set(add_product(x, y, sum.get()));
            }
        });
        sums.iter()
            .map(|sum| self.round(sum.get(), result.component))
            .collect()
    }

    fn load_register(
        &self,
        memory: MatrixAccess,
        matrix: MatrixType,
        at: Coordinates<'b>,
    ) -> Val<'b> {
        let load = Op::Load(element(memory, matrix, at));
        let loaded = self.b.op(Type::of(matrix.component), load);
        self.to_register(loaded, matrix.component)
    }
}

pub fn array_of<'b>(b: &'b Builder, ty: Type, registers: &[Val<'b>]) -> Var {
    let array = b.var(ty, registers.len() as u32);
    for (&register, index) in registers.iter().zip(0..) {
        b.set(array, b.u32(index), register);
    }
    array
}

/// Gets the elements of the factors for one step of a product.
struct Fetcher<'b> {
    lanes: u64,
    /// What has been fetched, by array and base. The builder does not share shuffles by itself.
    fetched: FxHashMap<(Var, Value), Val<'b>>,
}

impl<'b> Fetcher<'b> {
    fn new(lanes: u64) -> Self {
        Self {
            lanes,
            fetched: FxHashMap::default(),
        }
    }

    /// Element `base + own` of the matrix in `array`, where `base` is the same in all lanes. With
    /// no `own`, it is this lane's element of the register that holds `base`.
    fn fetch(&mut self, array: Var, base: Val<'b>, own: Option<Val<'b>>) -> Val<'b> {
        let b = base.builder;
        *self.fetched.entry((array, base.id)).or_insert_with(|| {
            let register = b.get(array, base / self.lanes);
            let Some(own) = own else {
                return register;
            };
            shuffle(register, (base + own) % self.lanes)
        })
    }
}

pub fn add_product<'b>(x: Val<'b>, y: Val<'b>, sum: Val<'b>) -> Val<'b> {
    match sum.ty() {
        ty if ty.is_float() => sum.builder.op(ty, Op::MulAdd([x.id, y.id, sum.id])),
        _ => x * y + sum,
    }
}

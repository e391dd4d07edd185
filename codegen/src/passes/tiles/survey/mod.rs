//! What the pass must know of the whole kernel before it rewrites any: how each shape is dealt, how
//! each tile is used, and what a loop can afford to keep in registers.

pub mod registers;

use std::cell::RefCell;

use registers::Kept;
use rustc_hash::{FxHashMap, FxHashSet};
use spirl_targets::{Dialect, MatrixShape, Target, TargetInternals};

use super::{
    Budget,
    attempts::Allowance,
    deal::{Cells, Deal, Shape, Team, Wishes},
    held::register_component,
    quads, tile_type,
};
use crate::{
    MatrixPath,
    catalog::{Support, matrix as rows},
    ir::{
        Access, Block, Component, Inst, Intrinsic, Kernel, Label, Location, MatrixType, Op, Role,
        Scope, Value, intrinsic::Cooperative,
    },
    passes::{columns, matrices::listed},
};

/// No GPU gives an invocation more registers than this.
const MAX_REGISTERS: u32 = 256;

/// The longest run of sums. Longer ones would have the lanes of a subgroup meet in the same banks.
const MAX_RUN_OF_SUMS: u32 = 4;

/// The least side of a fragment. A line of it then fills the widest access.
const MIN_FRAGMENT_SIDE: u32 = 4;

/// One product of the old kernel.
#[derive(Clone, Copy)]
pub struct Product {
    pub left: MatrixType,
    pub right: MatrixType,
    pub sums: MatrixType,
    pub result: Value,
    pub at: Location,
    /// The left factor and the right.
    pub factors: [Value; 2],
    /// Whether it adds to the result of an earlier product, and so takes over its registers.
    is_chained: bool,
    /// Whether it adds to sums straight from a variable, such as those of the last trip.
    pub is_carried: bool,
    /// What its left factor was before any change of role.
    left_source: Value,
    /// The innermost loop around it.
    pub within: Option<Label>,
}

/// The native types of the factors of one multiply.
#[derive(Clone, Copy)]
pub struct Factors {
    pub left: MatrixType,
    pub right: MatrixType,
}

/// Where a value of the old kernel comes from.
#[derive(Clone, Copy)]
pub struct Definition<'k> {
    pub op: &'k Op,
    /// The number of loops around it.
    pub depth: u32,
}

pub struct Survey<'k, 't> {
    kernel: &'k Kernel,
    target: &'t Target,
    pub team: Team,
    /// Whether work on a holder's cells is written as loops. That is for drivers that are slow to
    /// compile, and for tiles that cannot stay in registers anyway.
    pub is_rolled: bool,
    /// Whether fragments have the layout of [`columns`].
    pub is_in_columns: bool,
    pub definitions: Vec<Option<Definition<'k>>>,
    pub loops: FxHashMap<Label, &'k Block>,
    products: Vec<Product>,
    /// The sizes of the elements that the tiles of each shape have, as a mask.
    element_sizes: FxHashMap<Shape, u32>,
    /// The heights of the tiles that are best dealt by rows.
    by_rows: FxHashSet<u32>,
    /// The tiles that some use needs in registers.
    held: FxHashSet<Value>,
    kept: FxHashMap<Value, Kept>,
    /// The native types whose layout the kernel counts on, and where it first does.
    pub in_quads: Vec<(MatrixType, Location)>,
    allowance: Allowance,
    /// The registers that each loop with a product still has to spare.
    spare: RefCell<FxHashMap<Label, u32>>,
    deals: RefCell<FxHashMap<Shape, Deal>>,
}

/// The walk.
impl<'k, 't> Survey<'k, 't> {
    pub fn new(kernel: &'k Kernel, target: &'t Target, team: Team, allowance: Allowance) -> Self {
        let mut survey = Self {
            kernel,
            target,
            team,
            is_rolled: target.quirks().compiles_slowly,
            is_in_columns: columns::applies(kernel, target),
            definitions: vec![None; kernel.values.len()],
            loops: FxHashMap::default(),
            products: Vec::new(),
            element_sizes: FxHashMap::default(),
            by_rows: FxHashSet::default(),
            held: FxHashSet::default(),
            kept: FxHashMap::default(),
            in_quads: Vec::new(),
            allowance,
            spare: RefCell::default(),
            deals: RefCell::default(),
        };
        survey.block(&kernel.body, 0, None);
        if !survey.is_rolled {
            survey.share_out_registers();
            survey.find_quads();
        }
        survey
    }

    fn block(&mut self, block: &'k Block, depth: u32, within: Option<Label>) {
        for inst in block {
            if let Some(result) = inst.result {
                let op = &inst.op;
                self.definitions[result.index()] = Some(Definition { op, depth });
            }
            self.inst(inst, within);
            if let Op::Loop(label, body) = &inst.op {
                self.loops.insert(*label, body);
                self.block(body, depth + 1, Some(*label));
            } else {
                for nested in inst.op.blocks() {
                    self.block(nested, depth, within);
                }
            }
        }
    }

    fn inst(&mut self, inst: &Inst, within: Option<Label>) {
        let kernel = self.kernel;
        if let Some(made) = inst.result.and_then(|result| tile_type(kernel, result)) {
            *self.element_sizes.entry(Shape::of(made)).or_default() |= made.component.bytes();
        }
        match inst.op {
            Op::Set { value, .. } => self.note_held(value),
            Op::MatrixMulAdd(operands)
                if let [Some(left), Some(right), Some(sums)] =
                    operands.map(|operand| tile_type(kernel, operand))
                    && let Some(result) = inst.result =>
            {
                self.note_held(operands[2]);
                if !self.is_loaded(operands[0]) {
                    self.by_rows.insert(left.rows.into());
                }
                self.products.push(Product {
                    left,
                    right,
                    sums,
                    result,
                    at: inst.at,
                    factors: [operands[0], operands[1]],
                    is_chained: matches!(self.op(operands[2]), Some(Op::MatrixMulAdd(_))),
                    is_carried: matches!(self.op(operands[2]), Some(Op::Get { .. })),
                    left_source: self.source(operands[0]),
                    within,
                });
            }
            ref op => match unary(op) {
                Some((Cooperative::Reduce(_, is_of_columns), operand)) => {
                    self.note_held(operand);
                    if !is_of_columns && let Some(ty) = tile_type(kernel, operand) {
                        self.by_rows.insert(ty.rows.into());
                    }
                }
                Some((Cooperative::Open | Cooperative::Broadcast, operand)) => {
                    self.note_held(operand);
                }
                _ => {}
            },
        }
    }

    fn note_held(&mut self, value: Value) {
        if let Some(ty) = tile_type(self.kernel, value) {
            self.held.insert(self.source(value));
            self.is_rolled |= ty.elements() > MAX_REGISTERS * self.team.size();
        }
    }

    fn op(&self, value: Value) -> Option<&'k Op> {
        Some(self.definitions[value.index()]?.op)
    }

    /// What a tile was before any change of role.
    fn source(&self, value: Value) -> Value {
        let component = |value| tile_type(self.kernel, value).map(|ty| ty.component);
        match self.op(value).and_then(unary) {
            Some((Cooperative::Recast, from)) if component(from) == component(value) => {
                self.source(from)
            }
            _ => value,
        }
    }

    /// Whether a tile comes from memory with no work on its elements.
    fn is_loaded(&self, value: Value) -> bool {
        match self.op(value).and_then(unary) {
            Some((Cooperative::Recast | Cooperative::Transpose, from)) => self.is_loaded(from),
            _ => self.op(value).is_some_and(|op| op.access().is_some()),
        }
    }

    /// Products whose rows are folded, or feed another product, gain much from a known layout.
    fn find_quads(&mut self) {
        if !self.target.quirks().deals_in_quads || self.team.lanes != quads::LANES {
            return;
        }
        let converts = rows::CONVERT.support(self.target) == Support::Native;
        let is_square = |it: MatrixType| [it.rows, it.columns].map(u32::from) == [quads::SIDE; 2];
        for product in self.products.clone() {
            let deal = self.deal(product.sums);
            let (Cells::Fragments(sums), Some(natives)) = (deal.cells, self.factors(product))
            else {
                continue;
            };
            if !self.by_rows.contains(&deal.shape.rows) || !is_square(sums) {
                continue;
            }
            let builds_left = !converts
                && !self.is_loaded(product.factors[0])
                && is_square(natives.left)
                && natives.left.component.bytes() == 2;
            for native in [sums]
                .into_iter()
                .chain(builds_left.then_some(natives.left))
            {
                if !self.is_in_quads(native) {
                    self.in_quads.push((native, product.at));
                }
            }
        }
    }
}

/// An operation on matrices that has one operand, and that operand.
pub fn unary(op: &Op) -> Option<(Cooperative, Value)> {
    match op {
        Op::Intrinsic(call)
            if let Intrinsic::Matrix(op) = call.intrinsic
                && let [operand] = call.operands[..] =>
        {
            Some((op, operand))
        }
        _ => None,
    }
}

/// Answers.
impl Survey<'_, '_> {
    pub fn is_held(&self, value: Value) -> bool {
        self.held.contains(&value)
    }

    pub fn is_in_quads(&self, native: MatrixType) -> bool {
        self.in_quads.iter().any(|&(known, _)| known == native)
    }

    /// Whether a tile comes from work on elements, and has not been transposed since.
    pub fn is_computed(&self, value: Value) -> bool {
        match self.op(value).and_then(unary) {
            Some((Cooperative::Recast, from)) => self.is_computed(from),
            Some((Cooperative::Transpose, _)) => false,
            _ => !self.is_loaded(value),
        }
    }

    pub fn product(&self, result: Value) -> Product {
        let found = self.products.iter().find(|it| it.result == result);
        *found.expect("the walk has met every product")
    }

    /// The results of the products that are directly in a loop.
    pub fn products_in(&self, label: Label) -> impl Iterator<Item = Value> {
        let products = self.products.iter();
        products.filter_map(move |it| (it.within == Some(label)).then_some(it.result))
    }

    /// The results of the products that every trip of a loop runs, unless it leaves the loop.
    pub fn turns(&self, label: Label) -> Vec<Value> {
        let results = self.loops[&label].iter().filter_map(|inst| inst.result);
        let is_product = |result: &Value| self.products.iter().any(|it| it.result == *result);
        results.filter(is_product).collect()
    }

    pub fn path(&self) -> Option<MatrixPath> {
        let paths = self.products.iter().map(|&it| match self.factors(it) {
            Some(_) => MatrixPath::Tiled,
            None => MatrixPath::Emulated,
        });
        let without_products = (!self.element_sizes.is_empty()).then_some(MatrixPath::Emulated);
        paths.max().or(without_products)
    }

    pub fn deal(&self, ty: MatrixType) -> Deal {
        self.deal_of(Shape::of(ty))
    }

    pub fn deal_of(&self, shape: Shape) -> Deal {
        let mut deals = self.deals.borrow_mut();
        *deals.entry(shape).or_insert_with(|| self.choose(shape))
    }

    /// `None` if the product runs on no matrix unit.
    pub fn factors(&self, product: Product) -> Option<Factors> {
        let Cells::Fragments(native) = self.deal(product.sums).cells else {
            return None;
        };
        let multiply = self.multiply(product, native)?;
        Some(Factors {
            left: fragment(&multiply, Role::A),
            right: fragment(&multiply, Role::B),
        })
    }

    /// The workgroup memory that the subgroups' patches for the sums may take.
    pub fn patch_bytes(&self) -> u32 {
        let bytes = |product: &Product| match self.deal(product.sums).cells {
            Cells::Fragments(native) => native.bytes(),
            Cells::Runs(_) | Cells::Singles => 0,
        };
        self.products.iter().map(bytes).max().unwrap_or(0) * self.team.subgroups
    }

    /// Whether some multiply has accumulators of this type.
    pub fn is_listed(&self, accumulator: MatrixType) -> bool {
        let mut multiplies = self.multiplies();
        multiplies.any(|it| fragment(&it, Role::Accumulator) == accumulator)
    }
}

/// Deals.
impl Survey<'_, '_> {
    fn choose(&self, shape: Shape) -> Deal {
        let products = self.products.iter().copied();
        let products: Vec<_> = products.filter(|it| Shape::of(it.sums) == shape).collect();
        let sizes = self.element_sizes.get(&shape).copied().unwrap_or(4);
        let is_sum = !products.is_empty();
        let widest_run = Access::MAX_ALIGN >> sizes.trailing_zeros();
        let wishes = Wishes {
            is_sum,
            by_rows: self.by_rows.contains(&shape.rows),
            is_frugal: Budget::of(self.target) == Budget::Frugal,
            run: if is_sum { MAX_RUN_OF_SUMS } else { widest_run },
        };

        // A fragment carries the other tiles of its shape too, and has no room for an `f64`.
        let may_be_fragments =
            self.allowance.has_fragments && is_sum && sizes & Component::F64.bytes() == 0;
        let deals = self.multiplies().filter_map(|multiply| {
            let native = fragment(&multiply, Role::Accumulator);
            let serves = |&product| self.multiply(product, native).is_some();
            let suits = may_be_fragments && products.iter().all(serves);
            Deal::in_fragments(shape, self.team, native, wishes).filter(|_| suits)
        });
        let best = deals.max_by_key(|deal| {
            let has_wanted_rows = wishes.by_rows && deal.is_by_rows();
            (deal.cell().elements(), has_wanted_rows)
        });
        best.unwrap_or_else(|| Deal::in_scalars(shape, self.team, wishes))
    }

    /// The listed multiplies whose accumulators can be taken apart into elements.
    fn multiplies(&self) -> impl Iterator<Item = MatrixShape> {
        // On Vulkan that needs no extension, as long as nobody asks for their coordinates.
        let has_elements = self.target.dialect == Dialect::Vulkan
            || self.is_in_columns
            || rows::GET.support(self.target) == Support::Native;
        let suits_side = |side: u32| side >= MIN_FRAGMENT_SIDE && side.is_power_of_two();
        let listed = listed::shapes(self.kernel, self.target, Scope::Subgroup);
        listed.into_iter().copied().filter(move |it| {
            let is_even = (it.m * it.n).is_multiple_of(self.team.lanes);
            has_elements && suits_side(it.m) && suits_side(it.n) && is_even
        })
    }

    /// The deepest listed multiply that adds the factors of a product to this accumulator. Sums of
    /// 16 bits are made in 32, and rounded afterwards.
    fn multiply(&self, product: Product, native: MatrixType) -> Option<MatrixShape> {
        let wanted = match product.sums.component {
            Component::U32 => Component::U32,
            other => register_component(other),
        };
        let suitable = self.multiplies().filter(|it| {
            it.accumulator == wanted
                && fragment(it, Role::Accumulator) == native
                && it.a == product.left.component
                && it.b == product.right.component
                && u32::from(product.left.columns).is_multiple_of(it.k)
        });
        suitable.max_by_key(|it| it.k)
    }
}

/// The type that a listed multiply takes in a role.
fn fragment(multiply: &MatrixShape, role: Role) -> MatrixType {
    let like = MatrixType {
        component: multiply.accumulator,
        role,
        rows: 0,
        columns: 0,
        scope: Scope::Subgroup,
    };
    listed::operand(multiply, like)
}

//! Tiles in registers, and their elements.
//!
//! A held tile is a private array of *parts*. Where the code is unrolled, only constants index that
//! array, so `split` and `simplify` leave nothing of it. Each element is held at full width, in
//! what `matrices` calls a register. A fragment carries the bits of such registers, whether or not
//! they are of its own type.

use super::{
    Dealer,
    deal::{Cells, Deal},
};
use crate::{
    build::Val,
    ir::{Component, Layout, MatrixType, Op, Scope, Type, Var, intrinsic::Cooperative},
    passes::columns,
    passes::matrices::{
        Coordinates, Opened,
        emulated::{register_type, to_element, to_register},
    },
};

/// The high bits of a normal `f32`, which keep a small integer in its low bits from being flushed.
pub const NORMAL_FLOAT: u64 = 0x3c00_0000;

#[derive(Clone, Copy)]
pub struct Held {
    pub parts: Var,
    pub deal: Deal,
    pub component: Component,
    /// If not, the registers are more precise than the elements. Storing them rounds them anyway.
    pub is_rounded: bool,
    /// Whether the tile is the transpose of what the parts hold.
    pub is_transposed: bool,
}

impl Held {
    pub fn part_type(self) -> Type {
        part_type(self.deal, self.component)
    }
}

fn part_type(deal: Deal, component: Component) -> Type {
    match deal.cells {
        Cells::Fragments(native) => Type::Matrix(native),
        Cells::Runs(_) | Cells::Singles => register_type(component),
    }
}

/// The component whose elements are the registers of another.
pub fn register_component(component: Component) -> Component {
    match register_type(component) {
        Type::F64 => Component::F64,
        Type::F32 => Component::F32,
        _ => Component::I32,
    }
}

/// Whole tiles.
impl<'b> Dealer<'_, 'b> {
    /// A tile whose parts have yet to be set.
    pub fn blank(&self, ty: MatrixType) -> Held {
        self.blank_in(self.survey.deal(ty), ty.component)
    }

    pub fn blank_in(&self, deal: Deal, component: Component) -> Held {
        Held {
            parts: self.b.var(part_type(deal, component), deal.parts()),
            deal,
            component,
            is_rounded: true,
            is_transposed: false,
        }
    }

    /// Sets each part of a blank tile to what `part` gives for its index.
    pub fn fill(&self, blank: Held, part: impl Fn(Val<'b>) -> Val<'b>) -> Held {
        self.repeat(blank.deal.parts(), |index| {
            self.b.set(blank.parts, index, part(index));
        });
        blank
    }

    pub fn splat(&self, element: Val<'b>, ty: MatrixType) -> Held {
        let blank = self.blank(ty);
        let part = self.uniform_part(to_register(element, ty.component, self.target), blank.deal);
        self.fill(blank, |_| part)
    }

    /// A part that has one register in every place.
    pub fn uniform_part(&self, register: Val<'b>, deal: Deal) -> Val<'b> {
        let Cells::Fragments(native) = deal.cells else {
            return register;
        };
        let carried = register.bits(Type::of(native.component));
        self.b.op(Type::Matrix(native), Op::MatrixSplat(carried.id))
    }

    pub fn rounded(&self, held: Held) -> Held {
        if held.is_rounded || held.component.bytes() >= 4 {
            return held;
        }
        let blank = Held {
            is_transposed: held.is_transposed,
            ..self.blank_in(held.deal, held.component)
        };
        self.fill(blank, |index| {
            let registers = self.registers(held, index).into_iter();
            let rounded: Vec<_> = registers.map(|it| self.round(it, held.component)).collect();
            self.part_of(&rounded, held.deal)
        })
    }

    /// The nearest register that an element can hold.
    pub fn round(&self, register: Val<'b>, component: Component) -> Val<'b> {
        let element = to_element(register, component, self.target);
        to_register(element, component, self.target)
    }
}

/// Shares.
impl<'b> Dealer<'_, 'b> {
    /// The elements that this invocation holds.
    pub fn share(&self, held: Held) -> Vec<Val<'b>> {
        (0..held.deal.parts())
            .flat_map(|index| self.registers(held, self.b.u32(index)))
            .map(|register| to_element(register, held.component, self.target))
            .collect()
    }

    /// The tile of which this invocation has `share`.
    pub fn build(&self, share: impl Iterator<Item = Val<'b>>, ty: MatrixType) -> Held {
        let b = self.b;
        let held = self.blank(ty);
        let registers: Vec<_> = share
            .map(|element| to_register(element, ty.component, self.target))
            .collect();
        let in_part = registers.len() / held.deal.parts() as usize;
        for (registers, index) in registers.chunks(in_part).zip(0..) {
            b.set(held.parts, b.u32(index), self.part_of(registers, held.deal));
        }
        held
    }

    /// Where each element of the share lies.
    pub fn locate(&self, deal: Deal) -> Vec<Coordinates<'b>> {
        let b = self.b;
        let in_cell = match deal.cells {
            Cells::Fragments(native) if self.survey.is_in_quads(native) => self.places_in_quads(),
            Cells::Fragments(native) if self.survey.is_in_columns => {
                columns::layout::places(b, native, deal.team.lanes)
            }
            Cells::Fragments(native) => self.locate_in_fragment(native),
            Cells::Runs(_) | Cells::Singles => (0..deal.run())
                .map(|column| Coordinates::constant(b, 0, column))
                .collect(),
        };
        let corners = (0..deal.len()).map(|cell| deal.corner(b.u32(cell)));
        corners
            .flat_map(|corner| in_cell.iter().map(move |&at| corner + at))
            .collect()
    }

    /// A driver need not say which lane holds what. Loading a fragment in which each element is its
    /// own number shows it.
    fn locate_in_fragment(&self, native: MatrixType) -> Vec<Coordinates<'b>> {
        const RUN: u32 = 4;
        let b = self.b;
        let layout = Layout::RowMajor;
        let ty = Type::of(native.component);
        let columns = u64::from(native.columns);
        let patch = self.patch(native, layout);
        self.each_run_of_patch(native, layout, RUN, |at| {
            let first = at.row * columns + at.column + NORMAL_FLOAT;
            let numbers: Vec<_> = (0..RUN).map(|i| (first + u64::from(i)).bits(ty)).collect();
            patch.write(at, &numbers, layout);
        });
        b.effect(Op::Barrier(Scope::Subgroup));
        let numbers = patch.load_fragment(Coordinates::constant(b, 0, 0), native);
        let locate = |element: Val<'b>| {
            let number = element.to_raw() % u64::from(native.elements());
            Coordinates {
                row: number / columns,
                column: number % columns,
            }
        };
        self.elements(numbers, native).map(locate).collect()
    }

    /// This invocation's registers in one part.
    pub fn registers(&self, held: Held, index: Val<'b>) -> Vec<Val<'b>> {
        let part = self.b.get(held.parts, index);
        let Cells::Fragments(native) = held.deal.cells else {
            return vec![part];
        };
        let ty = register_type(held.component);
        self.elements(part, native).map(|it| it.bits(ty)).collect()
    }

    /// The inverse of [`Dealer::registers`].
    pub fn part_of(&self, registers: &[Val<'b>], deal: Deal) -> Val<'b> {
        let Cells::Fragments(native) = deal.cells else {
            return registers[0];
        };
        self.rely_on_share_len(native);
        let ty = Type::of(native.component);
        let elements = registers.iter().map(|register| register.bits(ty).id);
        self.b.op(
            Type::Matrix(native),
            Cooperative::Build.call(None, elements),
        )
    }

    pub fn elements(&self, fragment: Val<'b>, native: MatrixType) -> impl Iterator<Item = Val<'b>> {
        self.rely_on_share_len(native);
        let b = self.b;
        (0..native.elements() / self.survey.team.lanes).map(move |index| {
            let element = Cooperative::Element(index).call(None, [fragment.id]);
            b.op(Type::of(native.component), element)
        })
    }

    fn rely_on_share_len(&self, native: MatrixType) {
        if !self.survey.is_in_columns {
            Opened::note(&mut self.opened.borrow_mut(), native, self.b.here());
        }
    }
}

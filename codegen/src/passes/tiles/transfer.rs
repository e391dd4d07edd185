//! Moves held tiles to and from memory.
//!
//! An invocation moves its own scalars. A fragment moves in one instruction where it can. At an
//! edge, at an address that is not aligned, or where its elements change type, it passes through
//! the subgroup's *patch* of workgroup memory, and the lanes move it from there in runs.

use spirl_targets::Dialect;

use super::{
    Dealer, Held, Tile,
    deal::{Cells, Shape},
    stage::Factor,
    window::Window,
};
use crate::{
    build::Val,
    ir::{Access, Component, Convert, Layout, MatrixType, Op, Role, Root, Scope, Type},
    passes::matrices::{
        Coordinates,
        emulated::{register_type, to_element, to_register},
    },
};

impl<'b> Dealer<'_, 'b> {
    /// Writes `body` twice: with no edges, for a tile that turns out to be inside its matrix, and
    /// as it is. Rolled code is kept short, and has only the second.
    pub fn inside_or_not(&self, window: Window<'b>, shape: Shape, body: impl Fn(Window<'b>)) {
        let is_inside = window.covers(Coordinates::constant(self.b, shape.rows, shape.columns));
        if self.survey.is_rolled && !is_inside.is_true() {
            return body(window);
        }
        self.b
            .either(is_inside, || body(window.without_edges()), || body(window));
    }

    pub fn read(&self, window: Window<'b>, ty: MatrixType) -> Held {
        let held = Held {
            is_rounded: window.component == ty.component,
            ..self.blank(ty)
        };
        self.inside_or_not(window, held.deal.shape, |window| {
            self.repeat(held.deal.len(), |cell| self.read_cell(window, held, cell));
        });
        held
    }

    fn read_cell(&self, window: Window<'b>, held: Held, cell: Val<'b>) {
        let b = self.b;
        let deal = held.deal;
        let corner = deal.corner(cell);
        if let Cells::Fragments(native) = deal.cells {
            let fragment = if self.moves_in_quads(window, native) {
                self.read_in_quads(window, corner, deal)
            } else {
                self.read_fragment(window, corner, native)
            };
            return b.set(held.parts, cell, fragment);
        }
        // Reading another's element as padding would race with a later store of the same tile.
        if deal.cells == Cells::Singles {
            b.set(held.parts, cell, b.constant(held.part_type(), 0));
        }
        b.when(deal.is_element(cell), || {
            let elements = window.read(corner, deal.run(), Layout::RowMajor);
            for (element, index) in elements.into_iter().zip(0..) {
                let register = to_register(element, window.component, self.target);
                b.set(held.parts, cell * u64::from(deal.run()) + index, register);
            }
        });
    }

    fn read_fragment(
        &self,
        window: Window<'b>,
        corner: Coordinates<'b>,
        native: MatrixType,
    ) -> Val<'b> {
        let b = self.b;
        if window.takes(native) {
            return window.load_fragment(corner, native);
        }
        let (layout, run) = runs_of_patch(window, native);
        let patch = self.patch(native, layout);
        let carry = |element| {
            to_register(element, window.component, self.target).bits(Type::of(native.component))
        };
        self.each_run_of_patch(native, layout, run, |at| {
            let elements = window.read(corner + at, run, layout).into_iter();
            patch.write(at, &elements.map(carry).collect::<Vec<_>>(), layout);
        });
        b.effect(Op::Barrier(Scope::Subgroup));
        patch.load_fragment(Coordinates::constant(b, 0, 0), native)
    }

    /// The memory holds the tile's own elements, or their registers. It is not packed if the tile
    /// is transposed.
    pub fn write(&self, mut held: Held, mut window: Window<'b>) {
        if window.component != held.component {
            held = self.rounded(held);
        }
        if held.is_transposed {
            window = window.transposed();
        }
        let by_cells = |window| {
            self.repeat(held.deal.len(), |cell| self.write_cell(held, cell, window));
        };
        match self.direct_destination(held, window) {
            Some(start) => self.b.either(
                start.is_valid,
                || self.write_directly(held, start, window.component),
                || by_cells(window),
            ),
            None => self.inside_or_not(window, held.deal.shape, by_cells),
        }
    }

    fn write_cell(&self, held: Held, cell: Val<'b>, window: Window<'b>) {
        let b = self.b;
        let deal = held.deal;
        let corner = deal.corner(cell);
        if let Cells::Fragments(native) = deal.cells {
            return self.write_fragment(b.get(held.parts, cell), native, corner, window);
        }
        let element = |index| {
            let register = b.get(held.parts, cell * u64::from(deal.run()) + index);
            to_element(register, window.component, self.target)
        };
        let elements: Vec<_> = (0..u64::from(deal.run())).map(element).collect();
        b.when(deal.is_element(cell), || {
            window.write(corner, &elements, Layout::RowMajor);
        });
    }

    pub fn write_fragment(
        &self,
        fragment: Val<'b>,
        native: MatrixType,
        corner: Coordinates<'b>,
        window: Window<'b>,
    ) {
        let b = self.b;
        let stored = MatrixType {
            component: window.component,
            ..native
        };
        if self.moves_in_quads(window, native) {
            return self.write_in_quads(fragment, corner, window);
        }
        if self.survey.is_in_columns && window.takes(stored) {
            return window.store_fragment(corner, self.recast_in_columns(fragment, stored));
        }
        // NVIDIA's driver stores narrow elements to a buffer one by one.
        let narrows = self.narrows(native, stored) && !matches!(window.root, Root::Buffer(_));
        if window.takes(stored) && (stored == native || narrows) {
            let converted = fragment.convert(Convert::Float, Type::Matrix(stored));
            return window.store_fragment(corner, converted);
        }
        let (layout, run) = runs_of_patch(window, native);
        let patch = self.patch(native, layout);
        patch.store_fragment(Coordinates::constant(b, 0, 0), fragment);
        b.effect(Op::Barrier(Scope::Subgroup));
        let element = |carried: Val<'b>| {
            let register = carried.bits(register_type(window.component));
            to_element(register, window.component, self.target)
        };
        self.each_run_of_patch(native, layout, run, |at| {
            let carried = patch.read(at, run, layout).into_iter();
            window.write(
                corner + at,
                &carried.map(element).collect::<Vec<_>>(),
                layout,
            );
        });
    }

    /// Whether the lanes move a fragment's elements by themselves. In workgroup memory, their
    /// narrow stores would slow every other access.
    fn moves_in_quads(&self, window: Window<'b>, native: MatrixType) -> bool {
        self.survey.is_in_quads(native) && matches!(window.root, Root::Buffer(_))
    }

    /// Whether an instruction rounds one accumulator to another.
    fn narrows(&self, from: MatrixType, to: MatrixType) -> bool {
        self.target.dialect == Dialect::Vulkan
            && from.component == Component::F32
            && matches!(to.component, Component::F16 | Component::BF16)
            && self.survey.is_listed(to)
    }

    /// Deals a transposed tile as its new shape is dealt. It is staged as a left factor would be.
    /// Each slab is read back as a whole tile with zeros elsewhere, so their bits can be merged.
    pub fn deal_again(&self, held: Held, ty: MatrixType) -> Held {
        let b = self.b;
        let tile = Tile {
            held: Some(held),
            ..Tile::default()
        };
        let factor = Factor::new(
            tile,
            MatrixType {
                role: Role::A,
                ..ty
            },
            true,
        );
        let slab = self.slabs(&[factor], ty.columns.into(), 1)[0];
        let starts = (0..u32::from(ty.columns)).step_by(slab.depth as usize);
        let pieces = starts.map(|start| {
            b.effect(Op::Barrier(Scope::Workgroup));
            self.stage(slab, b.u32(start));
            b.effect(Op::Barrier(Scope::Workgroup));
            self.read(slab.as_whole(b.u32(start)), ty)
        });
        let merged = pieces.reduce(|earlier, piece| {
            let merge = |(x, y): (Val<'b>, Val<'b>)| {
                let bits = if x.ty() == Type::F64 {
                    Type::I64
                } else {
                    Type::I32
                };
                (x.bits(bits) | y.bits(bits)).bits(x.ty())
            };
            self.fill(self.blank(ty), |part| {
                let pairs = self
                    .registers(earlier, part)
                    .into_iter()
                    .zip(self.registers(piece, part));
                self.part_of(&pairs.map(merge).collect::<Vec<_>>(), piece.deal)
            })
        });
        merged.expect("a tile has a slab")
    }
}

/// The layout of a patch between a fragment and a window, and the run that a lane moves at once.
fn runs_of_patch(window: Window<'_>, native: MatrixType) -> (Layout, u32) {
    let layout = match window.layout {
        Layout::Packed => Layout::RowMajor,
        layout => layout,
    };
    let (_, line_len) = native.lines(layout);
    (
        layout,
        line_len.min(Access::MAX_ALIGN / window.component.bytes()),
    )
}

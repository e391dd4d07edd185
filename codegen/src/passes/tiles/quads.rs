//! Works on fragments whose layout is known, with no workgroup memory.
//!
//! On NVIDIA's matrix units, each four lanes in a row are a *quad*. Of a 16×16 accumulator, or of a
//! left factor of 16-bit floats, quad `q` has the rows `q` and `q + 8`. Its lane `t` has the
//! columns `2t`, `2t + 1`, `2t + 8` and `2t + 9` of both. So a row is folded by two shuffles, and
//! an accumulator becomes a left factor where it is.
//!
//! Vulkan does not promise that, nor that a lane's elements are numbered row by row. So only a
//! driver with the quirk `deals_in_quads` gets this code, and the first workgroup of each launch
//! checks the layout.

use super::{
    Dealer, Held,
    deal::{Cells, Deal, Shape, lane, subgroup},
    held::NORMAL_FLOAT,
    window::Window,
};
use crate::{
    Fault, FaultKind, Trail,
    build::Val,
    ir::{
        Access, Builtin, Kernel, Layout, Location, MatrixType, Op, Scope, Type,
        intrinsic::{Cooperative, Reduction},
    },
    passes::columns::layout::fold_across,
    passes::matrices::{
        Coordinates, combine,
        emulated::{register_type, shuffle, to_element, to_register},
    },
};

/// The rows and the columns of a fragment.
pub const SIDE: u32 = 16;

/// The lanes of a quad.
const QUAD: u32 = 4;

/// The quads of a subgroup. A *band* is this many rows, one for each quad.
const QUADS: u32 = 8;

pub const LANES: u32 = QUAD * QUADS;

/// The elements that a lane has of a fragment.
const SHARE: u32 = SIDE * SIDE / LANES;

/// Which of a fragment's two bands an element of the share is in.
fn band_of(element: u32) -> u32 {
    element / 4
}

/// Notes that a kernel counts on the layout, and adds the fault for [`Dealer::check_quads`].
pub fn count_on(kernel: &mut Kernel, at: Location) {
    let message = "the driver lays out its matrices in a way that spirl did not expect of it";
    let trail = Trail {
        frames: vec![(kernel.name, at)],
    };
    let fault = Fault::new(FaultKind::Panic, message, trail);
    kernel.faults.push(fault);
    kernel.counts_on_quads = true;
}

/// Places.
impl<'b> Dealer<'_, 'b> {
    /// Where each of this lane's elements lies in a fragment.
    pub fn places_in_quads(&self) -> Vec<Coordinates<'b>> {
        let lane = lane(self.b);
        let place = |element: u32| Coordinates {
            row: lane / u64::from(QUAD) + u64::from(band_of(element) * QUADS),
            column: lane % u64::from(QUAD) * 2 + u64::from(element / 2 % 2 * 8 + element % 2),
        };
        (0..SHARE).map(place).collect()
    }

    /// Reports the fault with this index unless fragments of a type are laid out in quads.
    pub fn check_quads(&self, native: MatrixType, fault: u32) {
        let b = self.b;
        let layout = Layout::RowMajor;
        let ty = Type::of(native.component);
        let size = native.component.bytes();
        let number = |at: Coordinates<'b>| {
            let normal = NORMAL_FLOAT >> (u32::BITS - ty.bits());
            (at.row * u64::from(SIDE) + at.column + normal).resize(Type::raw(size))
        };
        let ids = [0, 1, 2].map(|axis| b.op(Type::I32, Op::Builtin(Builtin::WorkgroupId(axis))));
        b.when((ids[0] | ids[1] | ids[2]).eq(0), || {
            let table = self.staging(0, Shape::of(native), layout, native.component);
            let run = Access::MAX_ALIGN / size;
            b.effect(Op::Barrier(Scope::Workgroup));
            b.when(subgroup(b).eq(0), || {
                self.each_run_of_patch(native, layout, run, |at| {
                    let places = (0..run).map(|column| at + Coordinates::constant(b, 0, column));
                    table.write(at, &places.map(number).collect::<Vec<_>>(), layout);
                });
            });
            b.effect(Op::Barrier(Scope::Workgroup));
            let numbers = table.load_fragment(Coordinates::constant(b, 0, 0), native);
            let pairs = self.elements(numbers, native).zip(self.places_in_quads());
            let differences = pairs.map(|(found, at)| found.to_raw() ^ number(at));
            let any = differences.reduce(|x, y| x | y).expect("a share has some");
            b.when(!any.eq(0), || b.effect(Op::Report(b.u32(fault).id)));
        });
    }

    /// Whether each subgroup has whole rows of a tile in quads, and the same rows of a column.
    pub fn has_rows_in_quads(&self, tile: Deal, column: Deal) -> bool {
        matches!(tile.cells, Cells::Fragments(native) if self.survey.is_in_quads(native))
            && tile.is_by_rows()
            && column.cells == Cells::Singles
            && column.shape.columns == 1
            && column.shape.rows == tile.shape.rows
    }
}

/// Columns. Each part of one has an element for each lane, and so covers four bands.
impl<'b> Dealer<'_, 'b> {
    pub fn fold_in_quads(&self, held: Held, reduction: Reduction, column: Held) {
        let b = self.b;
        let lane = lane(b);
        let deal = held.deal;
        let mut bands = vec![Vec::new(); (deal.down * 2) as usize];
        for cell in 0..deal.len() {
            for (register, element) in self.registers(held, b.u32(cell)).into_iter().zip(0..) {
                bands[(cell / deal.across * 2 + band_of(element)) as usize].push(register);
            }
        }
        let totals: Vec<_> = bands.iter().map(|it| in_a_tree(reduction, it)).collect();
        for (totals, part) in totals.chunks(QUAD as usize).zip(0..) {
            // Lane `t` of each quad ends with band `t`.
            let folded = fold_across(reduction, totals, QUAD);
            let holder = lane % u64::from(QUADS) * u64::from(QUAD) + lane / u64::from(QUADS);
            b.set(column.parts, b.u32(part), shuffle(folded, holder));
        }
    }

    pub fn broadcast_in_quads(&self, column: Held, spread: Held) -> Held {
        let b = self.b;
        let deal = spread.deal;
        let column = self.rounded(column);
        let quad = lane(b) / u64::from(QUAD);
        for row in 0..deal.down {
            let bands = [row * 2, row * 2 + 1].map(|band| {
                let part = b.get(column.parts, b.u32(band / QUAD));
                shuffle(part, quad + u64::from(band % QUAD * QUADS))
            });
            let share = (0..SHARE).map(|element| bands[band_of(element) as usize]);
            let fragment = self.part_of(&share.collect::<Vec<_>>(), deal);
            for cell in row * deal.across..(row + 1) * deal.across {
                b.set(spread.parts, b.u32(cell), fragment);
            }
        }
        spread
    }
}

/// Combines values in pairs, so that few steps wait for each other.
pub fn in_a_tree<'b>(reduction: Reduction, values: &[Val<'b>]) -> Val<'b> {
    if let [only] = *values {
        return only;
    }
    let (left, right) = values.split_at(values.len() / 2);
    combine(
        reduction,
        in_a_tree(reduction, left),
        in_a_tree(reduction, right),
    )
}

/// Fragments.
impl<'b> Dealer<'_, 'b> {
    /// Rounds an accumulator of `f32`s to a left factor.
    pub fn left_in_quads(&self, fragment: Val<'b>, left: MatrixType) -> Val<'b> {
        let sums = fragment.ty().matrix().expect("a fragment is a matrix");
        let round = |register| to_element(register, left.component, self.target).id;
        let share: Vec<_> = self.elements(fragment, sums).map(round).collect();
        let build = Cooperative::Build.call(None, share);
        self.b.op(Type::Matrix(left), build)
    }

    /// Reads a fragment, each lane its own pairs of neighbours.
    pub fn read_in_quads(
        &self,
        window: Window<'b>,
        corner: Coordinates<'b>,
        deal: Deal,
    ) -> Val<'b> {
        let pairs = self.places_in_quads().into_iter().step_by(2);
        let elements = pairs.flat_map(|at| window.read(corner + at, 2, Layout::RowMajor));
        let registers = elements.map(|it| to_register(it, window.component, self.target));
        self.part_of(&registers.collect::<Vec<_>>(), deal)
    }

    /// The inverse of [`Dealer::read_in_quads`].
    pub fn write_in_quads(&self, fragment: Val<'b>, corner: Coordinates<'b>, window: Window<'b>) {
        let native = fragment.ty().matrix().expect("a fragment is a matrix");
        let component = window.component;
        let element =
            |it: Val<'b>| to_element(it.bits(register_type(component)), component, self.target);
        let elements: Vec<_> = self.elements(fragment, native).map(element).collect();
        let places = self.places_in_quads().into_iter().step_by(2);
        for (pair, at) in elements.chunks(2).zip(places) {
            window.write(corner + at, pair, Layout::RowMajor);
        }
    }
}

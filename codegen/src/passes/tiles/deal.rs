//! Who holds which element of a tile.
//!
//! All tiles of one shape are dealt alike, whatever their elements and their role, so work on
//! elements never moves any. Each holder has a grid of *cells*, which are numbered row by row.

use std::cmp::Reverse;

use crate::{
    build::{Builder, Val},
    ir::{Builtin, Kernel, MatrixType, Op, Type},
    passes::matrices::Coordinates,
};

/// The invocations that hold a tile.
#[derive(Clone, Copy, PartialEq)]
pub struct Team {
    pub subgroups: u32,
    pub lanes: u32,
}

impl Team {
    pub fn of(kernel: &Kernel) -> Self {
        let lanes = kernel.subgroup_size.expect("a tile pins the subgroups");
        Self {
            subgroups: kernel.invocations() / lanes,
            lanes,
        }
    }

    pub fn size(self) -> u32 {
        self.subgroups * self.lanes
    }

    /// This invocation's number in the team.
    pub fn member(self, b: &Builder) -> Val<'_> {
        subgroup(b) * u64::from(self.lanes) + lane(b)
    }
}

pub fn subgroup(b: &Builder) -> Val<'_> {
    b.op(Type::I32, Op::Builtin(Builtin::SubgroupId))
}

pub fn lane(b: &Builder) -> Val<'_> {
    b.op(Type::I32, Op::Builtin(Builtin::Lane))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub rows: u32,
    pub columns: u32,
}

impl Shape {
    pub fn of(matrix: MatrixType) -> Self {
        Self {
            rows: matrix.rows.into(),
            columns: matrix.columns.into(),
        }
    }

    pub fn elements(self) -> u32 {
        self.rows * self.columns
    }
}

/// What a cell is.
#[derive(Clone, Copy, PartialEq)]
pub enum Cells {
    /// A native accumulator of 32-bit elements. The subgroups form a grid, and each has one block
    /// of the tile.
    Fragments(MatrixType),
    /// This many neighbours in a row. The invocations form a grid. Each has adjacent rows, and in
    /// those the invocations take turns, so that their accesses to memory coalesce.
    Runs(u32),
    /// One element, or padding. Each subgroup has a stretch of the elements, in row-major order,
    /// and its lanes take turns. This fits any shape.
    Singles,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Deal {
    pub shape: Shape,
    pub team: Team,
    pub cells: Cells,
    /// The subgroups, or for runs the invocations, that share a row.
    pub holders_across: u32,
    /// The rows of one holder's grid of cells.
    pub down: u32,
    /// The columns of that grid.
    pub across: u32,
}

/// What the kernel does with the tiles of one shape.
#[derive(Clone, Copy)]
pub struct Wishes {
    /// Products are added to them, so a holder's block should be near to a square.
    pub is_sum: bool,
    /// Each subgroup should have whole rows.
    pub by_rows: bool,
    /// If it cannot, it should have as few rows as can be, since each row's values take registers.
    pub is_frugal: bool,
    /// The longest run that is of use.
    pub run: u32,
}

/// Choosing.
impl Deal {
    /// `None` if the fragments cannot be shared evenly.
    pub fn in_fragments(
        shape: Shape,
        team: Team,
        native: MatrixType,
        wishes: Wishes,
    ) -> Option<Self> {
        let cell = Shape::of(native);
        let deals = (1..=team.subgroups).filter_map(|across| {
            let cells = Cells::Fragments(native);
            Self::in_grid(shape, team, cells, cell, team.subgroups, across)
        });
        if wishes.by_rows && wishes.is_frugal {
            return deals.min_by_key(|deal| deal.holders_across);
        }
        deals.min_by_key(|deal| (deal.misses_rows(wishes), deal.perimeter()))
    }

    pub fn in_scalars(shape: Shape, team: Team, wishes: Wishes) -> Self {
        let mut deals = Vec::new();
        // A single column stays in singles, which put each element with the holders of its row.
        let runs = powers_of_two(wishes.run).filter(|_| shape.columns > 1);
        for run in runs {
            let cell = Shape {
                rows: 1,
                columns: run,
            };
            deals.extend(powers_of_two(team.size()).filter_map(|across| {
                Self::in_grid(shape, team, Cells::Runs(run), cell, team.size(), across)
            }));
        }
        let best = deals.into_iter().min_by_key(|deal| {
            let loads = if wishes.is_sum { deal.perimeter() } else { 0 };
            let run = Reverse(deal.run());
            (
                loads,
                run,
                deal.misses_rows(wishes),
                Reverse(deal.holders_across),
            )
        });
        best.unwrap_or(Self {
            shape,
            team,
            cells: Cells::Singles,
            holders_across: 1,
            down: shape.elements().div_ceil(team.size()),
            across: 1,
        })
    }

    fn in_grid(
        shape: Shape,
        team: Team,
        cells: Cells,
        cell: Shape,
        holders: u32,
        holders_across: u32,
    ) -> Option<Self> {
        let exactly = |whole: u32, part: u32| whole.is_multiple_of(part).then(|| whole / part);
        let holders_down = exactly(holders, holders_across)?;
        Some(Self {
            shape,
            team,
            cells,
            holders_across,
            down: exactly(shape.rows, holders_down * cell.rows)?,
            across: exactly(shape.columns, holders_across * cell.columns)?,
        })
    }

    /// The rows and the columns of a holder's block, which is what it loads of the factors for each
    /// step of a product.
    fn perimeter(self) -> u32 {
        let cell = self.cell();
        self.down * cell.rows + self.across * cell.columns
    }

    fn misses_rows(self, wishes: Wishes) -> bool {
        wishes.by_rows && !self.is_by_rows()
    }
}

fn powers_of_two(most: u32) -> impl Iterator<Item = u32> {
    (0..=most.ilog2()).map(|power| 1 << power)
}

/// Sizes and places.
impl Deal {
    pub fn cell(self) -> Shape {
        match self.cells {
            Cells::Fragments(native) => Shape::of(native),
            _ => Shape {
                rows: 1,
                columns: self.run(),
            },
        }
    }

    /// The number of cells that a holder has.
    pub fn len(self) -> u32 {
        self.down * self.across
    }

    /// The values that make up a cell.
    pub fn run(self) -> u32 {
        match self.cells {
            Cells::Runs(run) => run,
            Cells::Fragments(_) | Cells::Singles => 1,
        }
    }

    /// The values that a holder has: fragments, or scalars.
    pub fn parts(self) -> u32 {
        self.len() * self.run()
    }

    /// The elements that an invocation has.
    pub fn share_len(self) -> u32 {
        self.shape.elements().div_ceil(self.team.size())
    }

    /// Whether each subgroup has as many whole rows, the first subgroup having the first of them.
    pub fn is_by_rows(self) -> bool {
        match self.cells {
            Cells::Fragments(_) => self.holders_across == 1,
            Cells::Runs(_) => self.holders_across <= self.team.lanes,
            Cells::Singles => self.shape.rows.is_multiple_of(self.team.subgroups),
        }
    }

    /// The number of this subgroup for fragments, and otherwise that of this invocation.
    pub fn holder(self, b: &Builder) -> Val<'_> {
        match self.cells {
            Cells::Fragments(_) => subgroup(b),
            Cells::Runs(_) | Cells::Singles => self.team.member(b),
        }
    }

    /// Where a cell starts. Padding stands for some element all the same.
    pub fn corner(self, cell: Val<'_>) -> Coordinates<'_> {
        let b = cell.builder;
        if self.cells == Cells::Singles {
            let last = u64::from(self.shape.elements() - 1);
            let number = single(self.shape, self.team, cell).number.umin(last);
            let columns = u64::from(self.shape.columns);
            return Coordinates {
                row: number / columns,
                column: number % columns,
            };
        }
        let holder = self.holder(b);
        let holders_across = u64::from(self.holders_across);
        let across = u64::from(self.across);
        let row = holder / holders_across * u64::from(self.down) + cell / across;
        let column = match self.cells {
            Cells::Fragments(_) => holder % holders_across * across + cell % across,
            _ => holder % holders_across + cell % across * holders_across,
        };
        Coordinates {
            row: row * u64::from(self.cell().rows),
            column: column * u64::from(self.cell().columns),
        }
    }

    /// False for padding.
    pub fn is_element(self, cell: Val<'_>) -> Val<'_> {
        holds(self.shape, self.team, cell)
    }
}

struct Single<'b> {
    /// Its number in the tile, row by row.
    number: Val<'b>,
    /// False for padding.
    is_element: Val<'b>,
}

fn single(shape: Shape, team: Team, index: Val<'_>) -> Single<'_> {
    let b = index.builder;
    let stretch = u64::from(shape.elements().div_ceil(team.subgroups));
    let in_stretch = index * u64::from(team.lanes) + lane(b);
    // Padding stands for an element of the same subgroup, which no other is writing meanwhile.
    let number = subgroup(b) * stretch + in_stretch.umin(stretch - 1);
    Single {
        number,
        is_element: in_stretch.ult(stretch) & number.ult(u64::from(shape.elements())),
    }
}

/// Whether an `I32` index of the invocation's share names an element, and not padding. Only singles
/// fit a shape that the team does not divide, so this needs no deal.
pub fn holds(shape: Shape, team: Team, index: Val<'_>) -> Val<'_> {
    if shape.elements().is_multiple_of(team.size()) {
        return index.builder.bool(true);
    }
    single(shape, team, index).is_element
}

//! The workgroup memory that tiles pass through.
//!
//! Each use of a room starts with a barrier, which waits for the last use to be over. The rooms are
//! separate allocations since on Vulkan the narrowest store to one decides the width of all.

use super::{
    Dealer,
    deal::{Shape, lane, subgroup},
    window::{Window, alignment_of},
};
use crate::{
    ir::{Access, Component, Layout, MatrixType, Op, Root, Scope, Shared, Value},
    passes::matrices::Coordinates,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Room {
    /// The factors of a product, or a tile that is being transposed.
    Staging,
    /// What is parked of the left factor of the product that gives this value.
    Parking(Value),
    /// One fragment of this type for each subgroup.
    Patches(MatrixType),
    /// Vectors and partial reductions that the whole workgroup reads.
    Common,
    /// The same for a tile that is dealt by rows. Each subgroup has an equal part of this many
    /// bytes to itself.
    Rows(u32),
}

impl<'b> Dealer<'_, 'b> {
    /// The allocation for a room, which grows to hold `bytes`.
    fn room(&self, room: Room, bytes: u32) -> Root {
        let mut kernel = self.b.kernel_mut();
        let mut rooms = self.rooms.borrow_mut();
        let allocate = || kernel.add_shared(Shared::new(0, self.b.here()));
        let root = *rooms.entry(room).or_insert_with(allocate);
        if let Root::Shared(index) = root {
            let size = &mut kernel.shared[index as usize].bytes;
            *size = bytes.next_multiple_of(Access::MAX_ALIGN).max(*size);
        }
        root
    }

    /// Where a use of so many bytes starts in the staging room.
    pub fn claim_staging(&self, bytes: u32) -> u32 {
        let start = self.unclaimed.get();
        self.unclaimed.set(start.map(|start| start + bytes));
        start.unwrap_or(0)
    }

    /// A tile at `start` in the staging room. The caller writes the barriers.
    pub fn staging(
        &self,
        start: u32,
        shape: Shape,
        layout: Layout,
        component: Component,
    ) -> Window<'b> {
        let b = self.b;
        let end = start + staged_bytes(shape, layout, component);
        self.staging_bytes.set(self.staging_bytes.get().max(end));
        let root = self.room(Room::Staging, end);
        let pitch = b.u32(pitch(shape, layout, component));
        Window::new(root, b.u32(start), pitch, layout, component)
    }

    /// The room for a parked factor. The caller writes the barriers.
    pub fn parking(
        &self,
        result: Value,
        shape: Shape,
        layout: Layout,
        component: Component,
    ) -> Window<'b> {
        let b = self.b;
        let bytes = staged_bytes(shape, layout, component);
        let root = self.room(Room::Parking(result), bytes);
        let pitch = b.u32(pitch(shape, layout, component));
        Window::new(root, b.u32(0), pitch, layout, component)
    }

    /// This subgroup's room for one fragment.
    pub fn patch(&self, native: MatrixType, layout: Layout) -> Window<'b> {
        let b = self.b;
        let bytes = native.bytes();
        let root = self.room(Room::Patches(native), bytes * self.survey.team.subgroups);
        b.effect(Op::Barrier(Scope::Subgroup));
        let stride = b.u32(native.line_bytes(layout));
        let start = subgroup(b) * u64::from(bytes);
        Window::new(root, start, stride, layout, native.component)
    }

    /// Has the lanes of a subgroup visit the runs of `len` elements that make up a fragment.
    pub fn each_run_of_patch(
        &self,
        native: MatrixType,
        layout: Layout,
        len: u32,
        visit: impl Fn(Coordinates<'b>),
    ) {
        let b = self.b;
        let lanes = self.survey.team.lanes;
        let runs = native.elements() / len;
        let in_line = u64::from(native.lines(layout).1 / len);
        self.repeat(runs.div_ceil(lanes), |batch| {
            let run = batch * u64::from(lanes) + lane(b);
            // For these two layouts the map from rows and columns to lines is its own inverse.
            let place = [run / in_line, run % in_line * u64::from(len)];
            let [row, column] = native.place(layout, place);
            let is_run = b.bool(runs >= lanes) | run.ult(u64::from(runs));
            b.when(is_run, || visit(Coordinates { row, column }));
        });
    }

    /// Dense rows of registers. With the scope of a subgroup, each may touch only its own rows.
    pub fn table(&self, shape: Shape, component: Component, scope: Scope) -> Window<'b> {
        let b = self.b;
        let row_bytes = shape.columns * component.bytes();
        let bytes = shape.rows * row_bytes;
        let room = match scope {
            Scope::Subgroup => Room::Rows(bytes),
            Scope::Workgroup => Room::Common,
        };
        let root = self.room(room, bytes);
        b.effect(Op::Barrier(scope));
        Window::new(
            root,
            b.u32(0),
            b.u32(row_bytes),
            Layout::RowMajor,
            component,
        )
        .aligned_to(alignment_of(row_bytes))
    }
}

/// The number of lines of a shape, and their length.
pub fn lines(shape: Shape, layout: Layout) -> (u32, u32) {
    match layout {
        Layout::ColumnMajor => (shape.columns, shape.rows),
        _ => (shape.rows, shape.columns),
    }
}

/// The bytes from one staged line to the next. They are an odd number of the widest accesses, so
/// that eight lines in a row start in different banks.
fn pitch(shape: Shape, layout: Layout, component: Component) -> u32 {
    let (_, len) = lines(shape, layout);
    ((len * component.bytes()).div_ceil(Access::MAX_ALIGN) | 1) * Access::MAX_ALIGN
}

pub fn staged_bytes(shape: Shape, layout: Layout, component: Component) -> u32 {
    lines(shape, layout).0 * pitch(shape, layout, component)
}

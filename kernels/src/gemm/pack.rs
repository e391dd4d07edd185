//! Copies a factor into [panels](crate::packing). Transposes, edges, odd strides and quantised
//! blocks are all dealt with here, once.

use spirl::{Result, Scratch, prelude::*};

use super::{
    GemmInput, GemmWeights,
    fetch::Reader,
    format::Grain,
    operand::{At, Form, SIDE, Stored, Strided},
};
use crate::packing::Panels;

/// A workgroup packs a square of this side. A packed line is a multiple of it.
pub const BLOCK: usize = 64;

/// A batch with two levels: matrix `i` is at `i % count` of the inner one, and `i / count` of the
/// outer.
#[derive(DeviceType, Clone, Copy)]
pub struct Outer {
    pub count: u32,
    pub stride: usize,
}

#[kernel(workgroup = 128)]
fn pack<T: GemmInput, W: GemmWeights<T>, const DEPTH: usize>(
    #[comptime] form: Form,
    #[comptime] grain: Grain,
    #[comptime] panels: Panels,
    data: &[W],
    list: &[[usize; 3]],
    packed: &mut [T],
    factor: Strided,
    outer: Outer,
) {
    let (id, size) = (workgroup_id(), At(BLOCK, BLOCK));
    let mut view = factor.view(form, list, (id.z as u32 % outer.count) as usize);
    view.start += (id.z as u32 / outer.count) as usize * outer.stride;
    // Neighbouring workgroups read neighbouring memory.
    let corner = if form.is_along {
        At(id.y * BLOCK, id.x * BLOCK)
    } else {
        At(id.x * BLOCK, id.y * BLOCK)
    };
    let block = shared::<[[T; BLOCK + 16]; BLOCK]>().as_flattened_mut();
    let reader = Reader::new::<T>(Stored { data, view }, grain, size);
    reader.stash(&reader.fetch::<T>(corner), false, block);
    barrier();

    let (across, subgroups) = (BLOCK / SIDE, workgroup_size().x / subgroup::size());
    #[unroll]
    for first in (0..across * BLOCK / DEPTH).step_by(subgroups) {
        let own = first + subgroup::id();
        let at = At(own % across * SIDE, own / across * DEPTH);
        let (fragment, step) = ((corner.0 + at.0) / SIDE, (corner.1 + at.1) / DEPTH);
        let panel = fragment / panels.fragments;
        if at.1 < BLOCK && panel * panels.fragments * SIDE < view.lines {
            let start = id.z * panels.all(view.lines, view.len) + panel * panels.each(view.len);
            let index = fragment % panels.fragments;
            if panels.is_left {
                let slot = &mut packed[start + panels.place(step, index, [SIDE, DEPTH])..];
                panels.store(
                    view.fragment::<T, MatA, SIDE, DEPTH>(block, size, at, true),
                    slot,
                );
            } else {
                let slot = &mut packed[start + panels.place(step, index, [DEPTH, SIDE])..];
                panels.store(
                    view.fragment::<T, MatB, DEPTH, SIDE>(block, size, at, false),
                    slot,
                );
            }
        }
    }
}

/// Packs `batches` matrices one after another. `slack` more elements follow, for prefetches to run
/// into.
pub fn packed<T: GemmInput, W: GemmWeights<T>, const DEPTH: usize>(
    queue: &impl Queue,
    (data, form, factor): (&impl AsSlice<W>, Form, Strided),
    (list, batches, outer): (&impl AsSlice<[usize; 3]>, usize, Option<Outer>),
    panels: Panels,
    slack: usize,
) -> Result<Scratch<T>> {
    let (lines, len) = (factor.lines as usize, factor.len as usize);
    let mut packed = queue.scratch(
        panels
            .all(lines, len)
            .saturating_mul(batches)
            .saturating_add(slack),
    )?;
    let (down, along) = (
        lines
            .next_multiple_of(panels.fragments * SIDE)
            .div_ceil(BLOCK),
        len.div_ceil(BLOCK),
    );
    let grid = Grid::groups(if form.is_along {
        [along, down, batches]
    } else {
        [down, along, batches]
    });
    let outer = outer.unwrap_or(Outer {
        count: u32::MAX,
        stride: 0,
    });
    pack::launch::<T, W, DEPTH>(
        queue,
        grid,
        form,
        W::FORMAT.grain(form, factor),
        panels,
        data,
        list,
        &mut packed,
        factor,
        outer,
    )?;
    Ok(packed)
}

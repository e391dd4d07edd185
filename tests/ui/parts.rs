//! A kernel whose outputs are cut for it has no way to write to another's share.

#![allow(unused_variables)]

use spirl::prelude::*;

#[kernel]
fn stores_elsewhere(c: Part<f32, 16, 16>) {
    c.store([0, 0], Tile::zero()); // error
}

#[kernel]
fn stores_a_larger_tile(c: Part<f32, 16, 16>) {
    c.store(Tile::<f32, 32, 16>::zero()); // error
}

#[kernel]
fn reaches_the_whole_tensor(c: Part<f32, 16, 16>) {
    let _ = c.first; // error
}

#[kernel]
fn takes_a_slice_too(c: Part<f32, 16, 16>, all: &mut [f32]) {} // error

#[kernel]
fn takes_a_tensor_too(#[each] y: &mut f32, all: Option<TensorMut<f32, 2>>) {} // error

#[derive(DeviceType)]
struct Scratch<'a> {
    all: Option<&'a mut [f32]>,
}

#[derive(DeviceType)]
struct Workspace<'a>(u32, [Scratch<'a>; 2]);

type Output<'a> = &'a mut [f32];

#[kernel]
fn hides_a_slice_in_a_struct(c: Part<f32, 16, 16>, scratch: Scratch<'_>) {} // error

#[kernel]
fn hides_it_deeper<'a>(#[each] y: &mut Row<f32>, space: Option<Workspace<'a>>) {} // error

#[kernel]
fn hides_it_behind_an_alias(#[each] y: &mut f32, all: Output<'_>) {} // error

#[kernel]
fn is_cut_in_two_ways(#[each] y: &mut f32, c: Part<f32, 16, 16>) {} // error

#[kernel]
fn takes_neighbours(#[each] y: &mut [f32]) {} // error

#[kernel(workgroup = [16, 16])] // error
fn repeats_each_element(#[each] y: &mut f32) {}

#[kernel(workgroup = 64)]
fn has_no_elements(#[index] i: usize) {} // error

#[kernel]
fn copy(#[each] x: &f32, #[each] y: &mut f32) {
    *y = *x;
}

#[kernel]
fn clear(c: Part<f32, 16, 16>) {
    c.store(Tile::zero());
}

fn launches(device: &Device, x: &mut Buffer<f32>) -> spirl::Result<()> {
    let repeated = x.tensor([1, 16])?.broadcast([16, 16])?;
    copy::launch(device, repeated, repeated)?; // error
    clear::launch(device, repeated)?; // error
    clear::launch(device, Grid::groups(2), x.tensor_mut([1, 16])?) // error
}

fn main() {}

//! What the borrow checker adds to `parts.rs`. It runs only once the types are right.

use spirl::prelude::*;

#[kernel]
fn stores_twice(c: Part<f32, 16, 16>) {
    c.store(Tile::zero());
    c.store(Tile::fill(1.0)); // error
}

#[kernel]
fn writes_an_input(#[each] x: &f32) {
    *x = 0.0; // error
}

#[kernel]
fn copy(#[each] x: &f32, #[each] y: &mut f32) {
    *y = *x;
}

fn transposes_in_place(device: &Device, x: &mut Buffer<f32>) -> spirl::Result<()> {
    let turned = x.tensor([4, 4])?.transpose();
    copy::launch(device, turned, x.tensor_mut([4, 4])?) // error
}

fn main() {}

//! Types that a device cannot hold, and matrices that do not fit.
#![allow(unused)]

use spirl::prelude::*;

struct Plain(f32);

trait Shape {}

#[device]
fn heap_parameter(values: Vec<f32>) {} // error

#[device]
fn heap_local(x: f32) -> f32 {
    let boxed = Box::new(x); // error
    x
}

#[device]
fn heap_local_in_use(x: f32) -> usize {
    let mut values = Vec::new(); // error
    values.push(x);
    values.len()
}

#[device]
fn trait_object(shape: &dyn Shape) {} // error

#[device]
fn text_parameter(name: &str) {} // error

#[device]
fn function_pointer(f: fn(f32) -> f32) {} // error

#[device]
fn character(x: u8) -> u8 {
    let text = x as char; // error
    x
}

#[device]
fn without_the_derive(x: f32) -> f32 {
    let plain = Plain(x); // error
    plain.0
}

#[device]
fn returned_without_the_derive() -> Plain { // error
    loop {}
}

#[derive(DeviceType)]
struct HeapField {
    values: Vec<f32>, // error
}

#[derive(DeviceType)]
struct Guard(f32); // error

impl Drop for Guard {
    fn drop(&mut self) {}
}

#[device]
fn unmet_bound(x: u32) {
    half(x); // error
}

#[device]
fn half(x: impl Float) {}

type Tile<T, Role, const R: usize = 16> = Matrix<T, Role, R, 16>;

#[device]
fn wrong_shape(a: Tile<f16, MatA>, b: Tile<f16, MatB, 8>, sum: Tile<f32, MatAcc>) {
    a.mul_add(b, sum); // error
}

#[device]
fn wrong_role(a: Tile<f16, MatA>, sum: Tile<f32, MatAcc>) {
    a.mul_add(a, sum); // error
}

#[device]
fn wrong_accumulator(a: Tile<f16, MatA>, b: Tile<f16, MatB>, sum: Tile<i32, MatAcc>) {
    a.mul_add(b, sum); // error
}

#[device]
fn wrong_element(source: &[f32]) {
    Tile::<f16, MatA>::load(source, RowMajor(16)); // error
}

fn main() {}

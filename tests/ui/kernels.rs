//! Kernels that are declared or launched wrongly.
#![allow(unused)]

use spirl::prelude::*;

#[kernel] // error
fn no_size() {}

#[kernel(workgroup = 64, subgroups = 2)] // error
fn two_sizes() {}

#[kernel(workgroup = [2, 2, 2, 2])] // error
fn four_axes() {}

#[kernel(threads = 64)] // error
fn unknown_option() {}

#[kernel(workgroup = 64, workgroup = 32)] // error
fn repeated_option() {}

#[kernel(workgroup = 6.4)] // error
fn fractional_size() {}

#[kernel(workgroup = 64)] // error
struct NotAFunction;

#[kernel(workgroup = 64)]
fn returns(x: f32) -> f32 { // error
    x
}

#[kernel(workgroup = 64)]
fn reference(x: &f32) {}

#[kernel(workgroup = 64)]
fn anonymous_type(x: impl Float) {} // error

#[kernel(workgroup = 64)]
fn heap_parameter(x: Vec<f32>) {} // error

#[kernel(workgroup = 64)]
fn not_pod(pairs: &[(u8, u32)]) {} // error

#[kernel(workgroup = 64)]
fn copy(source: &[f32], destination: &mut [f32]) {}

#[kernel(workgroup = 64)]
fn bad_body(x: &mut [f32]) {
    x[0] = vec![1.0][0]; // error
}

fn same_buffer_twice(device: &Device, mut buffer: Buffer<f32>) {
    copy::launch(device, Grid::threads(1), &buffer, &mut buffer); // error
}

fn wrong_element(device: &Device, source: Buffer<u32>, mut destination: Buffer<f32>) {
    copy::launch(device, Grid::threads(1), &source, &mut destination); // error
}

fn host_memory(device: &Device, source: Vec<f32>, mut destination: Buffer<f32>) {
    copy::launch(device, Grid::threads(1), &source, &mut destination); // error
}

fn launch_of_a_refused_kernel(device: &Device, mut buffer: Buffer<f32>) {
    bad_body::launch(device, Grid::threads(1), &mut buffer);
    no_size::launch(device, Grid::threads(1));
}

fn main() {}

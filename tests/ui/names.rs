//! Names that device code cannot use, or could mistake for something else.
#![allow(unused, nonstandard_style)]

use spirl::prelude::*;

const limit: u32 = 3;

fn on_host(x: f32) -> f32 {
    x
}

fn Capital(x: f32) -> f32 {
    x
}

#[device]
fn host_function(x: f32) -> f32 {
    on_host(x) // error
}

#[device]
fn host_function_as_a_value(x: [f32; 2]) -> [f32; 2] {
    x.map(on_host) // error
}

#[device]
fn function_of_std() {
    std::thread::yield_now(); // error
}

#[device]
fn function_with_a_capital(x: f32) -> f32 {
    Capital(x) // error
}

#[device]
fn small_constant(x: u32) -> u32 {
    x + limit // error
}

#[device]
fn small_constant_in_a_pattern(x: u32) -> u32 {
    match x {
        limit => 1, // error
        _ => 0,
    }
}

#[device]
fn binding_with_a_capital(x: Option<u32>) -> u32 {
    if let Some(N) = x { 1 } else { 0 } // error
}

static mut COUNTER: u32 = 0;

#[device]
fn mutable_static() -> u32 {
    unsafe { COUNTER } // error
}

fn main() {}

//! What the macros refuse by its spelling.
#![allow(unused)]

use spirl::prelude::*;

#[device]
fn vector() -> f32 {
    vec![1.0][0] // error
}

#[device]
fn formatting(x: f32) {
    format!("{x}"); // error
}

#[device]
fn text() {
    let greeting = "hello"; // error
}

#[device]
fn character() {
    let letter = 'a'; // error
}

macro_rules! square {
    ($x:expr) => {
        $x * $x
    };
}

#[device]
fn unknown_macro(x: f32) -> f32 {
    square!(x) // error
}

#[device]
fn conditional_statement(mut x: f32) -> f32 {
    #[cfg(any())] // error
    return 0.0;
    x
}

#[device]
fn conditional_in_an_assertion(x: f32) {
    assert!([#[cfg(any())] 1.0, x][0] > 0.0); // error
}

#[device]
const fn constant(x: u32) -> u32 { // error
    x
}

#[device]
async fn asynchronous() {} // error

#[device]
fn raw_pointer(x: f32) {
    let pointer = &raw const x; // error
}

#[device]
fn hidden_label() {
    'outer: loop {
        'outer: loop { // error
            break 'outer;
        }
    }
}

#[device]
fn inner_item(x: f32) {
    if x > 0.0 {
        fn helper() {} // error
    }
}

#[device]
fn comptime_outside_a_kernel(#[comptime] n: usize) {} // error

#[device]
fn unroll_on_while(mut n: u32) {
    #[unroll] // error
    while n > 0 {
        n -= 1;
    }
}

#[device]
fn unroll_with_a_count(mut n: u32) {
    #[unroll(4)] // error
    for i in 0..8 {
        n += i;
    }
}

#[device] // error
struct NotAFunction;

#[device(inline)] // error
fn unknown_option() {}

#[derive(DeviceType)]
union Bits { // error
    float: f32,
    integer: u32,
}

#[derive(DeviceType)]
enum Never {} // error

#[device]
fn caller_of_a_refused_function() -> f32 {
    vector() + unknown_macro(1.0)
}

#[device]
fn printed_address(x: &u32) {
    println!("{x:p}"); // error
}

#[device]
fn computed_format() {
    println!(concat!("a", "b")); // error
}

fn main() {}

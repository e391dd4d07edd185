//! Mistakes that have nothing to do with a device.
#![allow(unused)]

use spirl::device;

#[derive(spirl::DeviceType)]
struct Point {
    x: f32,
}

#[device]
fn take(point: Point, scale: f32) -> f32 {
    point.x * scale
}

#[device]
fn let_type(x: f32) {
    let n: u32 = x; // error
}

#[device]
fn let_type_of_a_literal() {
    let x: f32 = 1; // error
}

#[device]
fn argument_type(point: Point, n: u32) -> f32 {
    take(point, n) // error
}

#[device]
fn method_argument_type(x: f32, n: u32) -> f32 {
    x.max(n) // error
}

#[device]
fn return_type(x: f32) -> u32 {
    x // error
}

#[device]
fn return_type_of_a_call(point: Point) -> u32 {
    take(point, 1.0) // error
}

#[device]
fn branch_types(x: f32, n: u32) {
    let y = if n > 0 { x } else { n }; // error
}

#[device]
fn condition_type(n: u32) {
    if n {} // error
}

#[device]
fn operand_types(x: f32, n: u32) -> f32 {
    x * n // error
}

#[device]
fn comparison_types(i: usize, n: u32) -> bool {
    i < n // error
}

#[device]
fn index_type(x: &[f32], n: u32) -> f32 {
    x[n] // error
}

#[device]
fn argument_count(point: Point) -> f32 {
    take(point) // error
}

#[device]
fn unknown_name(x: f32) -> f32 {
    x + missing // error
}

#[device]
fn unknown_function(x: f32) -> f32 {
    missing(x) // error
}

#[device]
fn unknown_field(point: Point) -> f32 {
    point.height // error
}

#[device]
fn unknown_method(point: Point) -> f32 {
    point.norm() // error
}

#[device]
fn missing_field() -> Point {
    Point {} // error
}

#[device]
fn missing_bound<T: Copy>(a: T, b: T) {
    let sum = a + b; // error
}

#[device]
fn scale<T: std::ops::Neg>(by: f32, value: T) {}

#[device]
fn unmet_bound(point: Point) {
    scale(1.0, point); // error
}

#[device]
fn unmet_bound_of_an_expression(n: u32) {
    self::scale(1.0, n + 1); // error
}

#[device]
fn missing_display(point: Point) {
    println!("{}", point); // error
}

#[device]
fn unused_format_argument(x: f32) {
    println!("{}", x, x + 1.0); // error
}

#[device]
fn use_after_move(point: Point) -> f32 {
    let moved = point;
    point.x // error
}

#[device]
fn double_borrow(mut x: f32) {
    let first = &mut x;
    let second = &mut x; // error
    *first = *second;
}

#[device]
fn assignment_to_an_immutable(x: f32) {
    let y = x;
    y = x; // error
}

#[device]
fn write_through_a_shared_reference(x: &[f32]) {
    x[0] = 1.0; // error
}

#[device]
fn assignment_under_a_closure(mut point: Point) -> f32 {
    let f = || point.x;
    point.x = 1.0; // error
    f()
}

#[device]
fn uninitialised() -> f32 {
    let x: f32;
    x // error
}

#[device]
fn dangling(x: &f32) -> &f32 {
    let y = *x;
    &y // error
}

#[device]
fn missing_arm(x: Option<f32>) -> f32 {
    match x { // error
        Some(x) => x,
    }
}

#[device]
fn missing_unsafe(x: &[f32]) -> f32 {
    *x.get_unchecked(0) // error
}

#[device]
fn operand_types_of_a_field(point: Point, n: u32) -> f32 {
    point.x * n // error
}

#[device]
fn method_argument_type_of_a_field(point: Point, n: u32) -> f32 {
    point.x.max(n) // error
}

#[device]
fn index_type_of_a_field(x: &[f32], point: Point) -> f32 {
    x[point.x] // error
}

#[device]
fn misspelt_argument(point: Point) -> f32 {
    let scale = 2.0;
    take(point, scael) // error
}

#[device]
fn misspelt_constant(x: u32) -> u32 {
    let limit = 2;
    x + LIMIT // error
}

fn main() {}

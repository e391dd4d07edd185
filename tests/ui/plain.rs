//! Mistakes that have nothing to do with a device.
#![allow(unused)]

use spirl::device;

#[derive()]
struct Point {
    x: f32,
}

#[inline]
fn take(point: Point, scale: f32) -> f32 {
    point.x * scale
}

#[inline]
fn let_type(x: f32) {
    let n: u32 = x; // error
}

#[inline]
fn let_type_of_a_literal() {
    let x: f32 = 1; // error
}

#[inline]
fn argument_type(point: Point, n: u32) -> f32 {
    take(point, n) // error
}

#[inline]
fn method_argument_type(x: f32, n: u32) -> f32 {
    x.max(n) // error
}

#[inline]
fn return_type(x: f32) -> u32 {
    x // error
}

#[inline]
fn return_type_of_a_call(point: Point) -> u32 {
    take(point, 1.0) // error
}

#[inline]
fn branch_types(x: f32, n: u32) {
    let y = if n > 0 { x } else { n }; // error
}

#[inline]
fn condition_type(n: u32) {
    if n {} // error
}

#[inline]
fn operand_types(x: f32, n: u32) -> f32 {
    x * n // error
}

#[inline]
fn comparison_types(i: usize, n: u32) -> bool {
    i < n // error
}

#[inline]
fn index_type(x: &[f32], n: u32) -> f32 {
    x[n] // error
}

#[inline]
fn argument_count(point: Point) -> f32 {
    take(point) // error
}

#[inline]
fn unknown_name(x: f32) -> f32 {
    x + missing // error
}

#[inline]
fn unknown_function(x: f32) -> f32 {
    missing(x) // error
}

#[inline]
fn unknown_field(point: Point) -> f32 {
    point.height // error
}

#[inline]
fn unknown_method(point: Point) -> f32 {
    point.norm() // error
}

#[inline]
fn missing_field() -> Point {
    Point {} // error
}

#[inline]
fn missing_bound<T: Copy>(a: T, b: T) {
    let sum = a + b; // error
}

#[inline]
fn scale<T: std::ops::Neg>(by: f32, value: T) {}

#[inline]
fn unmet_bound(point: Point) {
    scale(1.0, point); // error
}

#[inline]
fn unmet_bound_of_an_expression(n: u32) {
    self::scale(1.0, n + 1); // error
}

#[inline]
fn missing_display(point: Point) {
    println!("{}", point); // error
}

#[inline]
fn unused_format_argument(x: f32) {
    println!("{}", x, x + 1.0); // error
}

#[inline]
fn use_after_move(point: Point) -> f32 {
    let moved = point;
    point.x // error
}

#[inline]
fn double_borrow(mut x: f32) {
    let first = &mut x;
    let second = &mut x; // error
    *first = *second;
}

#[inline]
fn assignment_to_an_immutable(x: f32) {
    let y = x;
    y = x; // error
}

#[inline]
fn write_through_a_shared_reference(x: &[f32]) {
    x[0] = 1.0; // error
}

#[inline]
fn assignment_under_a_closure(mut point: Point) -> f32 {
    let f = || point.x;
    point.x = 1.0; // error
    f()
}

#[inline]
fn uninitialised() -> f32 {
    let x: f32;
    x // error
}

#[inline]
fn dangling(x: &f32) -> &f32 {
    let y = *x;
    &y // error
}

#[inline]
fn missing_arm(x: Option<f32>) -> f32 {
    match x { // error
        Some(x) => x,
    }
}

#[inline]
fn missing_unsafe(x: &[f32]) -> f32 {
    *x.get_unchecked(0) // error
}

#[inline]
fn operand_types_of_a_field(point: Point, n: u32) -> f32 {
    point.x * n // error
}

#[inline]
fn method_argument_type_of_a_field(point: Point, n: u32) -> f32 {
    point.x.max(n) // error
}

#[inline]
fn index_type_of_a_field(x: &[f32], point: Point) -> f32 {
    x[point.x] // error
}

#[inline]
fn misspelt_argument(point: Point) -> f32 {
    let scale = 2.0;
    take(point, scael) // error
}

#[inline]
fn misspelt_constant(x: u32) -> u32 {
    let limit = 2;
    x + LIMIT // error
}

fn main() {}

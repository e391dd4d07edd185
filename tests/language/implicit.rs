//! Calls of the user's code that Rust or std inserts: `next` and `into_iter`, the `From` of a `?`,
//! `deref`, `eq` and `partial_cmp`.

use std::{
    cmp::Ordering,
    ops::{Deref, DerefMut, Index, IndexMut},
};

use spirl::prelude::*;

use super::oracle::Log;

/// The positions of the set bits of a word.
#[derive(DeviceType, Clone, Copy)]
struct Bits(u32);

#[device]
impl Iterator for Bits {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let bit = self.0.trailing_zeros();
        self.0 &= self.0.checked_sub(1)?;
        Some(bit)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.0.count_ones() as usize;
        (count, Some(count))
    }
}

#[device]
impl DoubleEndedIterator for Bits {
    fn next_back(&mut self) -> Option<u32> {
        let bit = self.0.checked_ilog2()?;
        self.0 ^= 1 << bit;
        Some(bit)
    }
}

impl ExactSizeIterator for Bits {}

/// Its impl has a bound that the struct lacks.
#[derive(DeviceType)]
struct Pairs<I>(I);

#[device]
impl<I: Iterator<Item = u32>> Iterator for Pairs<I> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        Some(self.0.next()? * 100 + self.0.next()?)
    }
}

/// Its overrides disagree with `next`, so that a call of the wrong one shows.
#[derive(DeviceType)]
struct Liar(u32);

#[device]
impl Iterator for Liar {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.0 = self.0.checked_sub(1)?;
        Some(self.0)
    }

    fn nth(&mut self, n: usize) -> Option<u32> {
        Some(n as u32 + 1000)
    }

    fn count(self) -> usize {
        55
    }

    fn fold<B, F: FnMut(B, u32) -> B>(self, start: B, mut step: F) -> B {
        step(start, 77)
    }
}

#[derive(DeviceType, Clone, Copy)]
struct Row([u32; 4]);

#[device]
impl IntoIterator for Row {
    type Item = u32;
    type IntoIter = Bits;

    fn into_iter(self) -> Bits {
        Bits(self.0[0])
    }
}

#[device]
impl<'a> IntoIterator for &'a Row {
    type Item = &'a u32;
    type IntoIter = std::slice::Iter<'a, u32>;

    fn into_iter(self) -> Self::IntoIter {
        self.0[1..].iter()
    }
}

#[device]
impl<'a> IntoIterator for &'a mut Row {
    type Item = &'a mut u32;
    type IntoIter = std::slice::IterMut<'a, u32>;

    fn into_iter(self) -> Self::IntoIter {
        self.0[..2].iter_mut()
    }
}

#[device]
fn digits(items: impl IntoIterator<Item = u32>) -> u32 {
    let mut number = 0_u32;
    for item in items {
        number = number.wrapping_mul(37).wrapping_add(item + 1);
    }
    number
}

#[device]
fn scaled(bits: Bits, factor: u32) -> impl Iterator<Item = u32> {
    bits.map(move |bit| bit * factor)
}

#[device]
fn squares(items: impl Iterator<Item = u32>) -> impl Iterator<Item = u32> {
    items.map(|x| x * x)
}

#[device]
impl Row {
    fn add(&mut self, items: impl Iterator<Item = u32>, factor: u32) {
        for (sum, item) in self.0.iter_mut().zip(items) {
            *sum += factor * item;
        }
    }
}

#[device]
fn pipelines([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut calls = 0;
    let odd = (a..10).filter(|x| {
        calls += 1;
        x % 2 == 1
    });
    log.put(digits(odd.take(2)));
    log.put([calls, digits(squares(scaled(Bits(c), d)))]);
    let mut row = Row([a, b, c, d]);
    row.add((0..b).map(|x| x + a), 3);
    log.put(row.0);
}

#[device]
fn own_iterators([a, b, c, d]: [u32; 4], log: &mut Log) {
    let bits = Bits(a | b << 4 | c << 12 | d << 28);
    for bit in bits {
        log.put(bit);
    }
    log.put([digits(bits), digits(bits.rev()), digits(Pairs(bits))]);
    log.put([
        bits.sum(),
        bits.map(|x| x * x).filter(|x| x % 2 == 0).sum::<u32>(),
    ]);
    log.put([bits.count(), bits.len()]);
    log.put([bits.max(), bits.skip(1).step_by(2).min()]);
    for (i, (x, y)) in (a..20).zip(bits).enumerate().rev() {
        log.put((i, (x, y)));
    }

    log.put(scaled(bits, b).sum::<u32>());

    let mut rest = bits;
    log.put([rest.nth(1), rest.find(|&x| x > 4)]);
    for bit in rest.by_ref().take(1) {
        log.put(bit);
    }
    log.put(digits(&mut rest));
    log.put(rest.0);

    log.put([
        digits(Liar(a)),
        Liar(a).count() as u32,
        Liar(a).by_ref().sum(),
    ]);
    log.put((Liar(a).nth(b as usize), Liar(a).any(|x| x == b)));

    let mut row = Row([a, b, c, d]);
    for x in &mut row {
        *x += 3;
    }
    for x in &row {
        log.put(*x);
    }
    log.put([digits(row), row.into_iter().sum()]);
    log.put((1..).zip(row).map(|(x, y)| x * y).sum::<u32>());
}

#[derive(DeviceType)]
enum Failure {
    Odd(u32),
    Large,
}

#[device]
impl From<u32> for Failure {
    fn from(x: u32) -> Self {
        Self::Odd(x + 50)
    }
}

#[device]
fn halve(x: u32) -> Result<u32, u32> {
    if x & 1 == 0 { Ok(x / 2) } else { Err(x) }
}

#[device]
fn halve_as<E: From<u32>>(x: u32) -> Result<u32, E> {
    Ok(halve(x)? + 1)
}

#[device]
fn sum_of_halves(items: &[u32]) -> Result<u32, Failure> {
    let mut sum = 0;
    for &item in items {
        sum += halve(item)?;
        if sum > 3 {
            Err(Failure::Large)?;
        }
    }
    Ok(sum)
}

#[device]
fn propagated_errors(x: [u32; 4], log: &mut Log) {
    log.put(match sum_of_halves(&x[1..]) {
        Ok(sum) => sum,
        Err(Failure::Odd(x)) => 100 + x,
        Err(Failure::Large) => 200,
    });
    let widened = halve_as::<i64>(x[0]);
    log.put((widened.ok(), widened.err()));
    let quarter = |x| -> Result<bool, u32> { Ok(halve(halve(x)?)? == 1) };
    log.put((quarter(x[0]).ok(), quarter(x[1]).err()));
}

#[derive(DeviceType, Clone, Copy)]
pub struct Point {
    x: u32,
    y: u32,
}

#[device]
impl Point {
    fn length(&self) -> u32 {
        self.x + 2 * self.y
    }

    fn dot(&self, other: &Self) -> u32 {
        self.x * other.x + self.y * other.y
    }

    fn shift(&mut self, by: u32) {
        self.x += by;
    }
}

#[device]
impl Index<bool> for Point {
    type Output = u32;

    fn index(&self, is_y: bool) -> &u32 {
        if is_y { &self.y } else { &self.x }
    }
}

/// Reads come from one point, and writes go to the other.
#[derive(DeviceType)]
struct Crossed([Point; 2]);

#[device]
impl Index<usize> for Crossed {
    type Output = Point;

    fn index(&self, i: usize) -> &Point {
        &self.0[i]
    }
}

#[device]
impl IndexMut<usize> for Crossed {
    fn index_mut(&mut self, i: usize) -> &mut Point {
        &mut self.0[1 - i]
    }
}

mod tracked {
    use super::*;

    /// Reads come from one value, and writes go to the other.
    #[derive(DeviceType)]
    pub struct Tracked<T> {
        pub front: T,
        pub back: T,
        /// Counts writes. Outside this module, the name means the target's field.
        x: u32,
    }

    #[device]
    impl<T: Copy> Tracked<T> {
        pub fn new(front: T) -> Self {
            let back = front;
            Self { front, back, x: 0 }
        }

        pub fn flip(&mut self) -> u32 {
            self.front = self.back;
            self.x
        }
    }

    #[device]
    impl<T: Copy> Deref for Tracked<T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.front
        }
    }

    #[device]
    impl<T: Copy> DerefMut for Tracked<T> {
        fn deref_mut(&mut self) -> &mut T {
            self.x += 1;
            &mut self.back
        }
    }
}

use tracked::Tracked;

/// A vector on the stack.
#[derive(DeviceType, Clone, Copy)]
struct Stack([u32; 4], usize);

#[device]
impl Deref for Stack {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0[..self.1]
    }
}

#[device]
impl DerefMut for Stack {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.0[..self.1]
    }
}

#[device]
fn area(&Point { x, y }: &Point) -> u32 {
    x * y
}

#[device]
fn clear_first(items: &mut [u32]) -> usize {
    items[0] = 0;
    items.len()
}

#[device]
fn as_point(point: &Tracked<Point>) -> &Point {
    point
}

#[device]
fn own_derefs([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut point = Tracked::new(Point { x: a, y: b });
    point.x += 10;
    point.shift(c);
    *point = Point {
        x: point.back.x,
        y: d,
    };
    log.put([point.x, point.length(), point[c > 3], area(&point)]);
    log.put([point.flip(), point.dot(&point)]);
    let pair: (&Point, u32) = (&point, 1);
    log.put([(*point).x, as_point(&point).y, pair.0.x]);

    let mut points = Tracked::new([*point; 2]);
    points[1].shift(5);
    log.put([points[1].x, points.flip(), points[1].x]);

    let mut crossed = Crossed(*points);
    crossed[0].shift(d);
    log.put([crossed[0].length(), crossed[1].length()]);

    let mut stack = Tracked::new(Stack([a, b, c, d], 2 + a as usize % 3));
    stack[1] += 20;
    stack.swap(0, 1);
    log.put((stack[0], stack.flip()));
    log.put([stack[0], stack.iter().sum(), stack.chunks(3).len() as u32]);
    let mut copy = [9; 4];
    copy[..stack.len()].copy_from_slice(&stack);
    log.put(copy);
    log.put((clear_first(&mut stack), stack.back.0));

    let number = Tracked::new(c);
    log.put([*number + 1, number.pow(2), number.min(4)]);
}

/// Ordered by its key alone, and in reverse. Comparing a zero key faults.
#[derive(DeviceType, Clone, Copy, Eq)]
struct Entry {
    key: u32,
    value: u32,
}

#[device]
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

#[device]
impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[device]
impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        assert!(self.key > 0);
        other.key.cmp(&self.key)
    }
}

#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ranked(u32, Entry);

#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Level(u32);

#[device]
fn own_comparisons([a, b, c, d]: [u32; 4], log: &mut Log) {
    let entry = |key, value| Entry { key, value };
    let mut entries = [entry(a + 1, 0), entry(b + 1, 1), entry(c + 1, 2)];
    let [first, second, _] = entries;
    log.put([
        Some(first) == Some(second),
        entries.contains(&entry(d + 1, 9)),
    ]);
    log.put([first.max(second).value, entries.iter().min().unwrap().value]);
    entries.sort();
    log.put(entries.map(|entry| entry.value));
    log.put([
        Ranked(c, first) < Ranked(d, second),
        (a, entry(0, 0)) < (a + 1, first),
    ]);
    log.put(Ranked(c, first).cmp(&Ranked(d, second)) as i32);
    log.put(Level(a).max(Level(b)).0);
}

mod library {
    #[spirl::device]
    pub fn hidden(x: u32) -> u32 {
        x + 1
    }

    #[spirl::device]
    pub fn shown(x: u32) -> u32 {
        2 * hidden(x)
    }
}

use library::*;

#[device]
fn hidden<T: Into<u32>>(x: T) -> u32 {
    x.into() + 10
}

#[device]
fn hidden_imports([a, b, ..]: [u32; 4], log: &mut Log) {
    #[device]
    fn area(x: u32) -> u32 {
        x * x
    }

    log.put([hidden(a), shown(b), area(a)]);
    log.put([a, b].map(hidden));
}

agree_on_samples!(
    own_iterators,
    pipelines,
    propagated_errors,
    own_derefs,
    own_comparisons,
    hidden_imports
);

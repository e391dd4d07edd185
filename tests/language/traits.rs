//! Traits, generics, overloaded operators, and functions that come from elsewhere.

use std::{
    cmp::Ordering,
    ops::{Add, AddAssign, Index, IndexMut, Mul, Neg},
};

use spirl::prelude::*;

use super::oracle::Log;

#[device]
trait Reducer {
    type Item: Copy;
    const START: Self::Item;

    fn combine(&self, x: Self::Item, y: Self::Item) -> Self::Item;

    fn reduce<const N: usize>(&self, items: [Self::Item; N]) -> Self::Item {
        items
            .into_iter()
            .fold(Self::START, |so_far, item| self.combine(so_far, item))
    }

    fn rank() -> u32 {
        1
    }
}

#[derive(DeviceType)]
struct Largest;

#[derive(DeviceType)]
struct Horner(f32);

#[device]
impl Reducer for Largest {
    type Item = u32;
    const START: u32 = 2;

    fn combine(&self, x: u32, y: u32) -> u32 {
        x.max(y)
    }
}

#[device]
impl Reducer for Horner {
    type Item = f32;
    const START: f32 = 1.0;

    fn combine(&self, x: f32, y: f32) -> f32 {
        x * self.0 + y
    }

    fn rank() -> u32 {
        2
    }
}

#[device]
fn twice<R>(reducer: &R, item: R::Item) -> (R::Item, u32)
where
    R: Reducer,
{
    (reducer.reduce([item; 2]), R::rank())
}

#[device]
fn with_five(reducer: impl Reducer<Item = u32>, x: u32) -> u32 {
    Reducer::combine(&reducer, x, 5)
}

#[device]
fn largest() -> impl Reducer<Item = u32> {
    Largest
}

#[device]
fn total<T: Add<Output = T> + Copy + Default, const N: usize>(items: &[T; N]) -> T {
    let mut total = T::default();
    for &item in items {
        total = total + item;
    }
    total
}

#[device]
fn generics(values: [u32; 4], log: &mut Log) {
    let [a, b, ..] = values;
    log.put((
        Largest.reduce(values),
        Horner(0.5).reduce(values.map(|x| x as f32)),
    ));
    log.put((twice(&Largest, a), twice(&Horner(b as f32), 3.0)));
    log.put((with_five(largest(), b), <Horner as Reducer>::rank()));
    log.put((total(&values), total(&[a as f32, 0.5])));
    log.put(total(&[Complex(a as i32, 1), Complex::from(b)]).0);
}

#[derive(DeviceType, Clone, Copy, Default)]
struct Complex(i32, i32);

#[device]
impl Add for Complex {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[device]
impl Mul<Complex> for i32 {
    type Output = Complex;

    fn mul(self, z: Complex) -> Complex {
        Complex(self * z.0, self * z.1)
    }
}

#[device]
impl Neg for &Complex {
    type Output = Complex;

    fn neg(self) -> Complex {
        -1 * *self
    }
}

#[device]
impl AddAssign<i32> for Complex {
    fn add_assign(&mut self, real: i32) {
        self.0 += real;
    }
}

#[device]
impl From<u32> for Complex {
    fn from(real: u32) -> Self {
        Self(real as i32, 0)
    }
}

/// Only the real parts count, so that comparing field by field would be wrong.
#[device]
impl PartialEq for Complex {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

#[device]
impl PartialOrd for Complex {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.0 != 7).then(|| self.0.cmp(&other.0))
    }
}

#[device]
impl Complex {
    const I: Self = Self(0, 1);

    fn with_real(mut self, real: i32) -> Self {
        self.0 = real;
        self
    }

    fn rotate(&mut self) -> &mut Self {
        *self = Self(-self.1, self.0);
        self
    }
}

#[device]
fn square_plus_two<T: AddAssign + Mul<Output = T> + From<u8> + Copy>(x: T) -> T {
    let mut sum = T::from(2);
    sum += x * x;
    sum
}

#[device]
fn operators([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (z, w): (_, Complex) = (Complex(a as i32, b as i32), c.into());
    let mut sum = z + d as i32 * w + -&z + z;
    sum += 3;
    sum.rotate().rotate().1 += Complex::I.with_real(z.0).rotate().1;
    log.put((square_plus_two(a), square_plus_two(b as f32)));
    log.put((sum.0, sum.1));
    let v = Complex(b as i32, 100);
    log.put([z == v, z != v, z < v, z <= v, z > v, z >= v]);
}

#[derive(DeviceType)]
struct View<'a, T> {
    cells: &'a mut [T],
    columns: usize,
}

#[device]
impl<T> Index<(usize, usize)> for View<'_, T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.cells[row * self.columns + column]
    }
}

#[device]
impl<T> IndexMut<(usize, usize)> for View<'_, T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.cells[row * self.columns + column]
    }
}

#[device]
impl<T> Index<usize> for View<'_, T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        &self.cells[row * self.columns..][..self.columns]
    }
}

#[device]
impl<T> IndexMut<usize> for View<'_, T> {
    fn index_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.cells[row * self.columns..][..self.columns]
    }
}

#[device]
fn indexing([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (mut cells, i, j) = ([1; 6], a as usize % 2, b as usize % 3);
    let mut view = View {
        cells: &mut cells,
        columns: 3,
    };
    let row = &mut view[1 - i];
    row.fill(d);
    view[(i, j)] = c;
    view[(0, 1)] += view[(1, j)];
    view[i][2] *= 2;
    for cell in &mut view[1] {
        *cell += 1;
    }
    log.put(view[i].iter().sum::<u32>());
    log.put(cells);
}

#[device]
trait Digits {
    fn digits(&self) -> u32;
}

#[device]
impl Digits for u32 {
    fn digits(&self) -> u32 {
        self.checked_ilog2().map_or(0, |top| top + 1)
    }
}

#[device]
impl<T: Digits> Digits for [T] {
    fn digits(&self) -> u32 {
        self.iter().map(T::digits).sum()
    }
}

macro_rules! scaled {
    ($name:ident, $factor:expr, $x:ident => $extra:expr) => {
        #[device]
        pub fn $name($x: u32) -> u32 {
            // Hygiene keeps this apart from the caller's `x`.
            let x = $x * $factor;
            assert!(x == $factor * $x);
            x + $extra
        }
    };
}

mod generated {
    use spirl::device;

    scaled!(times_five_and_once, 2 + 3, x => x);
}

use generated::times_five_and_once as renamed;

#[device]
impl remote::Count for Complex {
    fn number(&self) -> u32 {
        self.0 as u32
    }
}

#[device]
fn from_elsewhere(values: [u32; 4], log: &mut Log) {
    let [a, b, ..] = values;
    log.put([
        a.digits(),
        values.digits(),
        values[1..].digits(),
        generated::times_five_and_once(a),
        renamed(b),
    ]);
    let tally = remote::tally(&values.map(Complex::from), |total| total * a);
    log.put((u32::from(tally), tally == remote::Tally::default()));
    log.put(Vector::<u32, 4>::from_array(values).to_array());
}

agree_on_samples!(generics, operators, indexing, from_elsewhere);

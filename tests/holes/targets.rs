//! Behind a user's `Deref`, a call reaches a method of std only if nothing comes before it.

#![allow(clippy::clone_on_copy, clippy::into_iter_on_ref)]

use std::ops::{Deref, DerefMut};

use spirl::prelude::*;

#[derive(DeviceType)]
struct Boxed<T>(T);

#[device]
impl<T> Deref for Boxed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[device]
impl<T> DerefMut for Boxed<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

#[derive(DeviceType)]
struct Sliced([f32; 2]);

#[device]
impl Deref for Sliced {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0
    }
}

#[device]
impl DerefMut for Sliced {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.0
    }
}

#[derive(DeviceType, Clone, Copy)]
struct Token(f32);

/// Defines a host trait for each `method(receiver, arguments) -> result on type`, and a case that
/// calls it. Its result has the type of std's, so only its position tells the two apart.
macro_rules! takeovers {
    ($(
        $name:ident: $method:ident $parameters:tt -> $result:ty = $value:expr, on $ty:ty,
        |$x:ident| $call:expr;
    )*) => {$(
        #[allow(clippy::wrong_self_convention, clippy::unused_unit, unused_imports, unused_mut)]
        mod $name {
            use super::{Boxed, Sliced, Token};

            trait Mine {
                fn $method $parameters -> $result;
            }

            impl Mine for $ty {
                fn $method $parameters -> $result {
                    $value
                }
            }

            cases!(is_refused: |$x| $call => "is not device code";);
        }
    )*};
}

takeovers! {
    option_by_value: is_some(self) -> bool = false, on Option<f32>,
    |x| f32::from(Boxed(Some(x[0])).is_some());

    option_shared: take(&self) -> Option<f32> = None, on Option<f32>,
    |x| Boxed(Some(x[0])).take().unwrap_or(1.0);

    option_that_std_lacks: flatten(self) -> f32 = 7.0, on Option<f32>,
    |x| Boxed(Some(x[0])).flatten();

    array_by_value: contains(self, _: &f32) -> bool = false, on [f32; 1],
    |x| f32::from(Boxed([x[0]]).contains(&4.0));

    array_shared: len(&self) -> usize = 7, on [f32; 1],
    |x| Boxed([x[0]]).len() as f32;

    array_unique: len(&mut self) -> usize = 7, on [f32; 1],
    |x| Boxed([x[0]]).len() as f32;

    array_written: reverse(&mut self) -> () = (), on [f32; 2],
    |x| { let mut pair = Boxed([x[0], x[1]]); pair.reverse(); pair[0] };

    slice_shared: reverse(&self) -> () = (), on [f32],
    |x| { let mut pair = Sliced([x[0], x[1]]); pair.reverse(); pair[0] };

    order_of_a_float: cmp(&self, _: &f32) -> std::cmp::Ordering = std::cmp::Ordering::Less, on f32,
    |x| f32::from(Boxed(x[1]).cmp(&1.0).is_lt());

    order_by_value: cmp(self, _: &u32) -> std::cmp::Ordering = std::cmp::Ordering::Less, on u32,
    |x| f32::from(Boxed(x[1] as u32).cmp(&1).is_lt());

    reference: abs(self) -> f32 = 7.0, on &f32,
    |x| Boxed(&x[2]).abs();

    clone_by_value: clone(self) -> Token = Token(7.0), on Token,
    |x| Boxed(Token(x[0])).clone().0;

    behind_two: is_some(self) -> bool = false, on Option<f32>,
    |x| { let r = &Boxed(Boxed(Some(x[0]))); f32::from(r.is_some()) };
}

trait Real: Copy {
    fn abs(self) -> Self;
}

impl Real for f32 {
    fn abs(self) -> Self {
        7.0
    }
}

#[device]
fn by_a_bound<T: Real>(boxed: Boxed<T>) -> T {
    boxed.abs()
}

#[device]
fn larger<T: Ord + Copy>(boxed: Boxed<T>, other: T) -> T {
    boxed.max(other)
}

#[device]
fn size_of_any(wrapper: impl Deref<Target = f32>) -> f32 {
    wrapper.abs()
}

trait Shrunk {
    fn sqrt(&self) -> f32;
}

impl Shrunk for Boxed<Boxed<f32>> {
    #[track_caller]
    #[inline(always)]
    fn sqrt(&self) -> f32 {
        ***self / 2.0
    }
}

#[device]
fn root(x: f32) -> f32 {
    Boxed(Boxed(x)).sqrt()
}

/// Its methods have the names of a slice's, and other arguments.
#[device]
trait Indexed {
    fn get(&self, index: u32) -> f32;
    fn swap(&mut self, first: u8, second: u8);
}

#[device]
impl Indexed for Boxed<[f32; 3]> {
    fn get(&self, index: u32) -> f32 {
        self.0[index as usize]
    }

    fn swap(&mut self, first: u8, second: u8) {
        self.0[first as usize] = f32::from(second);
    }
}

cases! {
    a_bound_on_the_target: |x| by_a_bound(Boxed(x[2])) => "is not device code";
    a_wrapper_that_only_dereferences: |x| root(x[1]) => "is not device code";

    methods_of_the_wrapper: |x| {
        let mut three = Boxed([x[0], x[1], x[2]]);
        three.swap(0, 7);
        three.get(0) + three.get(1)
    };
    numbers: |x| {
        let (number, count) = (&Boxed(Boxed(x[2])), Boxed(x[0] as u32));
        let order = f32::from(count.cmp(&9).is_lt()) + f32::from(number.total_cmp(&0.0).is_lt());
        number.abs() + Boxed(x[3]).clone() + (count.pow(2) + count.max(5)) as f32 + order
    };
    generic_code: |x| larger(Boxed(x[0] as u32), 5) as f32 + size_of_any(Boxed(x[2]));
    options: |x| {
        let mut option = Boxed(Some(x[0]));
        let flags = f32::from(option.is_some()) + Boxed(Some(Some(x[1]))).flatten().unwrap();
        flags + option.map_or(0.0, |y| y + 1.0) + option.replace(x[1]).unwrap() + option.unwrap()
    };
    arrays: |x| {
        let mut array = Boxed([x[0], x[1], x[2], x[3]]);
        array.swap(0, 3);
        array.reverse();
        let found = f32::from(array.contains(&9.0)) + array.get(1).unwrap() + array.as_slice()[2];
        found + array.len() as f32 + array.iter().sum::<f32>() + array.map(|y| y * y)[0]
    };
    slices: |x| {
        let mut pair = Sliced([x[0], x[1]]);
        pair.swap(0, 1);
        pair.first().unwrap() + pair.len() as f32 + pair.into_iter().sum::<f32>()
    };
    a_derived_clone: |x| Boxed(Token(x[0])).clone().0;
}

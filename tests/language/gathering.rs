//! Code that is generic over what it iterates or views, and types that std gathers items into.

use std::iter::{Product, Sum};

use spirl::prelude::*;

use super::oracle::Log;

/// Digits in base 11, so that the order of the items shows.
#[derive(DeviceType, Clone, Copy, Default)]
struct Digits(u32);

#[device]
impl Digits {
    fn then(self, digit: u32) -> Self {
        Self(self.0.wrapping_mul(11).wrapping_add(digit))
    }
}

#[device]
impl Sum<u32> for Digits {
    fn sum<I: Iterator<Item = u32>>(digits: I) -> Self {
        digits.fold(Self(1), Self::then)
    }
}

#[device]
impl<'a> Sum<&'a u32> for Digits {
    fn sum<I: Iterator<Item = &'a u32>>(digits: I) -> Self {
        digits.map(|digit| digit + 1).sum()
    }
}

#[device]
impl Product for Digits {
    fn product<I>(mut factors: I) -> Self
    where
        I: Iterator<Item = Self>,
    {
        let mut product = factors.next().unwrap_or_default();
        for factor in factors {
            product = product.then(factor.0);
        }
        product
    }
}

#[device]
fn total<T: Sum<u32>>(digits: &[u32]) -> T {
    digits.iter().copied().sum()
}

#[derive(DeviceType)]
struct Countdown(u32);

#[device]
impl Iterator for Countdown {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.0 = self.0.checked_sub(1)?;
        Some(self.0)
    }
}

#[device]
fn sums(x: [u32; 4], log: &mut Log) {
    let by_value: Digits = x.into_iter().sum();
    let by_reference: Digits = x.iter().sum();
    let filtered: Digits = (0..x[0]).filter(|digit| *digit != x[1]).sum();
    let own: Digits = Countdown(x[2]).sum();
    log.put([by_value.0, by_reference.0, filtered.0, own.0]);
    log.put([total::<Digits>(&x).0, total::<u32>(&x)]);
    log.put(x.into_iter().map(Digits).product::<Digits>().0);

    let mut rest = x.iter();
    let first_two: Digits = rest.by_ref().take(2).sum();
    log.put((first_two.0, rest.len()));
}

/// The last `N` items that it has been given.
#[derive(DeviceType)]
struct Recent<const N: usize>([u32; N]);

#[device]
impl<const N: usize> Extend<u32> for Recent<N> {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, items: I) {
        for item in items {
            self.0.rotate_left(1);
            self.0[N - 1] = item;
        }
    }
}

#[device]
impl<const N: usize> FromIterator<u32> for Recent<N> {
    fn from_iter<I: IntoIterator<Item = u32>>(items: I) -> Self {
        let mut recent = Self([0; N]);
        recent.extend(items.into_iter().skip(1));
        recent
    }
}

#[device]
fn collections([a, b, c, d]: [u32; 4], log: &mut Log) {
    let mut recent: Recent<3> = (a..a + b).map(|item| item * c).collect();
    log.put(recent.0);
    recent.extend([d]);
    recent.extend(Some(a).filter(|_| b > c));
    log.put(recent.0);
    recent.extend(Countdown(d));
    recent.extend((0..c).map(|item| item + d));
    log.put(recent.0);
    log.put(Recent::<2>::from_iter([a, b, c]).0);
    log.put(Countdown(a).collect::<Recent<2>>().0);
}

#[device]
fn digits_of(source: impl IntoIterator<Item = u32>) -> u32 {
    source.into_iter().sum::<Digits>().0
}

#[device]
fn mapped(x: &[u32], f: impl Fn(u32) -> u32) -> impl Iterator<Item = u32> {
    x.iter().map(move |&item| f(item))
}

#[device]
fn sources(x: [u32; 4], log: &mut Log) {
    log.put([digits_of(x), digits_of(0..x[0]), digits_of(Some(x[1]))]);
    log.put(digits_of(mapped(&x, |item| item * x[3])));
}

#[device]
impl<const N: usize> AsRef<[u32]> for Recent<N> {
    fn as_ref(&self) -> &[u32] {
        &self.0[1..]
    }
}

#[device]
fn read(digits: impl AsRef<[u32]>) -> u32 {
    digits.as_ref().iter().sum::<Digits>().0
}

#[device]
fn reverse<S: AsMut<[u32]> + ?Sized>(digits: &mut S) {
    digits.as_mut().reverse();
}

#[device]
fn bump_first(mut digits: impl AsMut<[u32]>) {
    digits.as_mut()[0] += 1;
}

#[device]
fn views(mut x: [u32; 4], log: &mut Log) {
    let tail = &x[1..];
    let recent = Recent(x);
    log.put([read(x), read(tail), read(&recent), read(recent)]);
    reverse(&mut x);
    reverse(&mut x[1..]);
    bump_first(&mut x[2..]);
    x.as_mut().swap(0, 1);
    log.put(x);
    log.put([x.as_ref().len(), AsRef::<[u32]>::as_ref(&x[1..]).len()]);
}

#[derive(DeviceType, Clone, Copy)]
enum Step {
    Stay,
    Back(u32),
    Forward(u32),
}

#[device]
impl Digits {
    /// It has the name of std's, and takes a value where that takes a function.
    fn map(self, step: Step) -> Self {
        match step {
            Step::Stay => self,
            Step::Back(by) => Self(self.0.wrapping_sub(by)),
            Step::Forward(by) => self.then(by),
        }
    }
}

#[device]
fn constructors([a, b, c, d]: [u32; 4], log: &mut Log) {
    let back = a.checked_sub(b).map_or(Step::Stay, Step::Back);
    let steps = [c, d].map(Step::Forward);
    let end = steps.into_iter().fold(Digits(a), Digits::map);
    log.put(end.map(back).map(Step::Stay).0);
    let least = [a, b, c].into_iter().map(std::cmp::Reverse).max();
    log.put(least.map(|least| least.0));
}

agree_on_samples!(sums, collections, sources, views, constructors);

impl Sum<f32> for Digits {
    fn sum<I: Iterator<Item = f32>>(digits: I) -> Self {
        digits.map(|digit| digit as u32).sum::<Self>().then(1)
    }
}

#[kernel(workgroup = 1)]
fn host_sum(x: &[f32], out: &mut u32) {
    *out = x.iter().copied().sum::<Digits>().0;
}

#[device]
impl Sum<i32> for Digits {
    fn sum<I: Iterator<Item = i32>>(mut digits: I) -> Self {
        match digits.next() {
            Some(digit) => (1..digit).sum(),
            None => Self(0),
        }
    }
}

#[kernel(workgroup = 1)]
fn recursive_sum(x: &[i32], out: &mut u32) {
    *out = x.iter().copied().sum::<Digits>().0;
}

#[expect(non_snake_case, reason = "it must look like a constructor")]
fn Doubled(digit: u32) -> Digits {
    Digits(2 * digit)
}

#[kernel(workgroup = 1)]
fn no_constructor(x: &mut [u32; 1]) {
    x[0] = x.map(Doubled)[0].0;
}

#[test]
fn what_is_not_device_code_is_refused_for_that_reason() {
    let target = Target::vulkan();
    for (outcome, cause) in [
        (
            host_sum::compile(&target),
            "`Sum` for `Digits` is not device",
        ),
        (recursive_sum::compile(&target), "`sum` calls itself"),
        (no_constructor::compile(&target), "this is not one"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

//! Ordinary programs that look like disguises, or that make it hard for a function to name itself.
//! All must run.

use std::ops::Add;

use spirl::prelude::*;

#[derive(DeviceType, Clone, Copy)]
struct Point(f32);

#[device]
trait Measure {
    fn same(&self) -> f32;
    fn earlier(self) -> f32;
    fn generic(&self) -> f32;
    fn bounded<T: Copy + Default>(&self, _: T) -> f32;
}

#[device]
impl Measure for Point {
    fn same(&self) -> f32 {
        self.same() + 10.0
    }

    fn earlier(self) -> f32 {
        Point::earlier(&self) + 20.0
    }

    fn generic(&self) -> f32 {
        self.generic(|y| y + 30.0)
    }

    /// Asks less of `T` than the trait does.
    fn bounded<T>(&self, _: T) -> f32 {
        self.0
    }
}

#[device]
impl Point {
    fn same(&self) -> f32 {
        self.0
    }

    fn earlier(&self) -> f32 {
        self.0 * 2.0
    }

    fn generic(&self, f: impl Fn(f32) -> f32) -> f32 {
        f(self.0)
    }

    fn get<const N: usize>(&self, a: f32, b: f32) -> f32 {
        self.0 * N as f32 + a - b
    }

    fn sum(&mut self, (a, b): (f32, f32), rest: &[f32], last: Option<f32>) -> &mut f32 {
        self.0 += a + b + rest[0] + last.unwrap_or(0.0);
        &mut self.0
    }
}

#[device]
fn through_the_trait(x: impl Measure + Copy) -> f32 {
    x.same() + x.earlier() + x.generic() + x.bounded(1u8)
}

#[device]
trait Second {
    fn second(&self) -> f32;
}

#[device]
trait Third {
    fn second(self) -> f32;
}

#[device]
impl Second for Point {
    fn second(&self) -> f32 {
        self.0 + 2.0
    }
}

#[device]
impl Third for Point {
    fn second(self) -> f32 {
        self.0 + 3.0
    }
}

/// Has no attribute, though its impls have.
trait Plain {
    fn plain(self) -> f32;
}

#[device]
impl Plain for &Point {
    fn plain(self) -> f32 {
        self.0 + 4.0
    }
}

#[device]
impl Plain for &[f32] {
    fn plain(self) -> f32 {
        self[0]
    }
}

#[device]
impl Add<&Point> for &Point {
    type Output = f32;

    fn add(self, other: &Point) -> f32 {
        self.0 + other.0
    }
}

#[device]
fn scale(scale: f32) -> f32 {
    scale * 2.0
}

#[device]
fn outer(x: f32) -> f32 {
    const fn outer() -> f32 {
        2.0
    }

    x * const { outer() }
}

#[device]
fn patterns(_: impl Fn(f32) -> f32, &(a, b): &(impl Measure + Copy, f32)) -> f32 {
    a.same() + b
}

#[derive(DeviceType, Clone, Copy)]
struct View<'a, T>(&'a [T]);

#[device]
trait Pick<A> {
    fn pick<T: Copy>(&self, first: A, second: T) -> T;
}

/// rustc prints an impl in another way when it is apart from both its type and its trait.
mod apart {
    #[spirl::device]
    impl<U> super::Pick<u8> for super::View<'_, U> {
        fn pick<T: Copy>(&self, _: u8, second: T) -> T {
            second
        }
    }
}

#[device]
fn by_bounds<T: Clone + Ord>(
    a: T,
    b: &T,
    mut items: impl ExactSizeIterator<Item = usize> + DoubleEndedIterator,
) -> usize {
    let ends = usize::from(items.next().is_some() && items.next_back().is_some());
    ends + items.len() + usize::from(a.clone().max(b.clone()).cmp(b).is_eq() && b.cmp(&a).is_gt())
}

cases! {
    generic_method_in_an_impl_apart: |x| View(x).pick(1, x[0]) + Pick::pick(&View(x), 2, x[1]);
    methods_of_std_in_generic_code: |x| by_bounds(1, &x.len(), 0..x.len()) as f32;
    inherent_and_trait: |x| {
        let (point, r) = (Point(x[0]), &Point(x[1]));
        point.same()
            + point.earlier()
            + r.earlier()
            + point.generic(|y| y * 3.0)
            + through_the_trait(point)
    };
    two_traits: |x| { let r = &Point(x[0]); r.second() * 10.0 + Point(x[1]).second() };
    impls_for_references: |x| {
        let r = &Point(x[0]);
        r.plain() + Point(x[1]).plain() + x.plain() + r.add(r) + (r + r)
    };
    impl_with_fewer_bounds: |x| Point(x[0]).bounded(1u8) + Measure::bounded(&Point(x[1]), 2u8);
    names_of_std_with_other_arguments: |x| Point(x[0]).get::<3>(x[1], x[2]);
    arguments_that_are_coerced: |x| *Point(x[0]).sum((x[1], x[2]), &[x[3], 1.0], Some(2.0));
    names_that_hide_the_function: |x| scale(x[0]) + outer(x[1]);
    impl_trait_in_patterns: |x| patterns(|y| y, &(Point(x[0]), x[1]));
}

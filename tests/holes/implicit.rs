//! Iterators, `?` and `Deref`, where the call that Rust inserts is not the obvious one.

use std::ops::{Deref, DerefMut};

use spirl::prelude::*;

/// Defines an iterator that counts down, with more functions in its `impl`.
macro_rules! countdown {
    ($name:ident { $($more:tt)* }) => {
        #[derive(DeviceType)]
        struct $name(f32);

        #[device]
        impl Iterator for $name {
            type Item = f32;

            fn next(&mut self) -> Option<f32> {
                self.0 -= 1.0;
                (self.0 > 0.0).then_some(self.0)
            }

            $($more)*
        }
    };
}

countdown!(Plain {});

countdown!(Skips {
    fn nth(&mut self, _: usize) -> Option<f32> {
        Some(-1.0)
    }
});

countdown!(Folds {
    fn fold<B, F: FnMut(B, f32) -> B>(self, start: B, _: F) -> B {
        start
    }
});

impl Plain {
    fn last(mut self) -> Option<f32> {
        self.next()
    }
}

/// It never ends, from any start.
#[derive(DeviceType)]
struct Endless(f32);

impl Iterator for Endless {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        Some(self.0)
    }
}

#[derive(DeviceType)]
struct Nested(f32);

#[device]
impl Iterator for Nested {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        for inner in Nested(self.0) {
            self.0 += inner;
        }
        None
    }
}

#[derive(DeviceType)]
struct Code(f32);

impl From<f32> for Code {
    fn from(x: f32) -> Self {
        Self(-x)
    }
}

#[device]
fn coded(x: f32) -> Result<f32, Code> {
    Err(x)?
}

#[derive(DeviceType, Clone, Copy)]
struct Inner(f32);

#[derive(DeviceType)]
struct Outer(f32, Inner);

#[device]
impl Deref for Outer {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        &self.1
    }
}

impl DerefMut for Outer {
    fn deref_mut(&mut self) -> &mut Inner {
        &mut self.1
    }
}

#[device]
impl Inner {
    fn get(&self) -> f32 {
        self.0
    }

    fn twice(&self) -> f32 {
        2.0 * self.0
    }
}

impl Outer {
    fn get(&self) -> f32 {
        Inner::get(self) + 1.0
    }
}

#[derive(DeviceType)]
struct Magnitude(f32);

#[device]
impl Deref for Magnitude {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &self.0
    }
}

impl Magnitude {
    fn abs(&self) -> f32 {
        **self + 1.0
    }
}

cases! {
    an_override_that_is_not_reached: |x| Skips(x[1]).map(|y| y * y).sum();
    an_override_of_nth_under_skip: |x| Skips(x[1]).enumerate().skip(1).count() as f32
        => "`Skips` has its own `nth`";
    an_override_of_fold_under_sum: |x| Folds(x[1]).sum() => "Folds` has its own `fold`";
    an_override_of_fold_called: |x| Folds(x[1]).fold(0.0, f32::max) => "is generic";
    a_host_method_like_stds: |x| Plain(x[1]).last().unwrap() => "the method `last`";
    a_host_iterator_is_not_run: |x| Endless(x[0]).count() as f32 => "`Iterator` for";
    recursion_through_a_loop: |x| Nested(x[0]).next().unwrap_or(0.0) => "`next` calls itself";
    a_host_conversion_of_an_error: |x| coded(x[0]).unwrap_or(1.0) => "is not device code";

    a_field_of_the_outer_type: |x| Outer(x[0], Inner(x[1])).0 + Outer(x[0], Inner(x[1])).twice();
    a_host_method_before_the_deref: |x| Outer(x[0], Inner(x[1])).get() => "not device code";
    a_host_method_before_stds: |x| Magnitude(x[2]).abs() => "not device code";
    a_host_deref_mut: |x| {
        let mut outer = Outer(x[0], Inner(x[1]));
        *outer = Inner(x[2]);
        outer.twice()
    } => "`DerefMut` for `Outer`";
    a_coercion_in_std: |x| None::<&Inner>.unwrap_or(&Outer(x[0], Inner(x[1]))).0;
    a_coercion_in_one_arm: |x| {
        let (outer, inner) = (Outer(x[0], Inner(x[1])), Inner(x[2]));
        let chosen: &Inner = if x[3] > 0.0 { &outer } else { &inner };
        chosen.0
    } => "`&*x`";
    a_coercion_before_a_pattern: |x| {
        let &Inner(value): &Inner = &Outer(x[0], Inner(x[1]));
        value
    } => "`&*x`";
    a_coercion_into_an_unset_variable: |x| {
        let outer = Outer(x[0], Inner(x[1]));
        let inner: &Inner;
        inner = &outer;
        inner.0
    };
    a_coercion_of_a_closures_result: |x| {
        let outer = &Outer(x[0], Inner(x[1]));
        let inner = || -> &Inner { outer };
        inner().0
    };
}

//! A hand-written impl of one of std's traits is never taken for the derived one.

use std::{cmp::Ordering, iter::Sum, ops::Deref};

use spirl::prelude::*;

#[derive(Clone, Copy)]
// A comment that names PartialOrd.
#[derive(
    std::cmp::PartialEq,
    Debug, // not PartialOrd
    DeviceType,
    Default,
)]
struct Derived(f32);

#[derive(DeviceType /* , Clone, PartialEq */)]
struct Written(f32);

impl PartialOrd for Derived {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        other.0.partial_cmp(&self.0)
    }
}

impl PartialEq<Written> for Derived {
    fn eq(&self, _: &Written) -> bool {
        false
    }
}

impl PartialEq for Written {
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

impl Clone for Written {
    fn clone(&self) -> Self {
        Self(self.0 + 1.0)
    }
}

impl Default for Written {
    fn default() -> Self {
        Self(7.0)
    }
}

impl Sum<Written> for f32 {
    fn sum<I: Iterator<Item = Written>>(_: I) -> f32 {
        7.0
    }
}

#[derive(DeviceType, Clone, PartialEq)]
struct Holder(Written);

/// Breaks every contract, on the device.
#[derive(DeviceType)]
struct Odd(f32);

#[device]
#[allow(clippy::partialeq_ne_impl)]
impl PartialEq for Odd {
    fn eq(&self, _: &Self) -> bool {
        true
    }

    fn ne(&self, _: &Self) -> bool {
        true
    }
}

#[device]
impl PartialEq<f32> for Odd {
    fn eq(&self, other: &f32) -> bool {
        self.0 < *other
    }
}

impl PartialEq<Derived> for Odd {
    fn eq(&self, other: &Derived) -> bool {
        self == &(other.0 + 100.0)
    }
}

#[device]
impl Clone for Odd {
    fn clone(&self) -> Self {
        Self(-self.0)
    }
}

#[derive(DeviceType)]
struct Outer(f32, Derived);

impl Deref for Outer {
    type Target = Derived;

    fn deref(&self) -> &Derived {
        &self.1
    }
}

#[derive(DeviceType)]
struct Pair([f32; 2]);

impl Deref for Pair {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &self.0[1]
    }
}

#[derive(DeviceType)]
struct Countdown(f32);

impl Iterator for Countdown {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        self.0 -= 1.0;
        (self.0 > 0.0).then_some(self.0)
    }
}

#[device]
fn number(x: bool) -> f32 {
    if x { 1.0 } else { 0.0 }
}

cases! {
    derives_in_several_lists: |x| {
        number(Derived(x[0]) == Derived(4.0))
            + number([Derived(x[0])] != [Derived::default()]) * 2.0
    };
    written_order: |x| number(Derived(x[0]) < Derived(x[1])) => "`PartialOrd` on `Derived`";
    written_equality: |x| number(Written(x[0]) == Written(4.0)) => "`PartialEq` on `Written`";
    written_equality_of_a_field: |x| {
        number(Holder(Written(x[0])) == Holder(Written(4.0)))
    } => "`PartialEq` on `Written`";
    written_equality_in_an_option: |x| {
        number(Some(Written(x[0])) != Some(Written(4.0)))
    } => "`PartialEq` on `Written`";
    written_equality_in_a_search: |x| {
        number([Written(x[0])].contains(&Written(4.0)))
    } => "`PartialEq` on `Written`";
    equality_with_another_type: |x| number(Derived(x[0]) == Written(4.0)) => "`eq` on";
    equality_with_another_type_in_arrays: |x| {
        number([Derived(x[0])] == [Written(4.0)])
    } => "different types";
    device_equality: |x| {
        number(Odd(x[0]) != Odd(x[1]))
            + number(Odd(x[0]) != x[1]) * 2.0
            + number(Odd(x[0]) == x[1]) * 4.0
    };
    equality_that_wraps_another: |x| number(Odd(x[0]) == Derived(x[2])) => "`eq` on";

    device_clone: |x| Odd(x[0]).clone().0;
    device_clone_in_an_option: |x| Some(&Odd(x[0])).cloned().unwrap().0 => "`Clone` on `Odd`";
    written_clone: |x| Written(x[0]).clone().0 => "`Clone` on `Written`";
    written_clone_of_a_field: |x| Holder(Written(x[0])).clone().0.0 => "`Clone` on `Written`";
    written_clone_in_an_array: |x| [Written(x[0])].clone()[0].0 => "`Clone` on `Written`";

    written_default: |x| Written::default().0 + x[0];
    written_default_in_an_option: |x| {
        (x[0] < 0.0).then_some(Written(1.0)).unwrap_or_default().0
    };
    written_sum: |x| x.iter().map(|&y| Written(y)).sum::<f32>() => "device code";
    written_iterator: |x| {
        let mut sum = 0.0;
        for y in Countdown(x[0]) {
            sum += y;
        }
        sum
    } => "device code";

    deref_to_a_struct: |x| {
        let (first, outer) = (Derived(x[2]), Outer(x[0], Derived(x[1])));
        let mut inner = &first;
        let before = inner.0;
        inner = &outer;
        before + inner.0
    } => "`Deref` for `Outer`";
    deref_that_is_not_used: |x| Pair([x[0], x[1]]).0[0];
    deref_by_a_star: |x| *Pair([x[0], x[1]]) => "`Deref`";
    deref_by_a_method: |x| Pair([x[0], x[1]]).abs() => "`abs` on `Pair`";
    deref_by_a_coercion: |x| {
        let number: &f32 = &Pair([x[0], x[1]]);
        *number
    } => "`Deref`";
}

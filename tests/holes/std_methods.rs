//! The methods of std are never run while tracing, and a user's trait that takes over one of their
//! names is noticed.

cases! {
    methods_that_placeholders_would_upset: |x| {
        let mut pair = [x[0], x[1]].map(|y| y * 2.0);
        pair.swap(0, 1);
        pair.iter_mut().for_each(|y| *y += 1.0);
        let steps = x
            .iter()
            .step_by(2)
            .zip(pair)
            .enumerate()
            .fold(0.0, |sum, (i, (a, b))| sum + a * b + i as f32);
        Some(steps).map(|y| y + x.iter().sum::<f32>()).expect("it is `Some`")
    };
    through_references: |x| {
        let mut array = [x[0], x[1], x[2]];
        let number = &x[2];
        let flag = &(x[0] > 0.0);
        let option = &Some(x[3]);
        array.reverse();
        let first = array.first_chunk::<2>().unwrap()[0];
        let slice: &mut [f32] = &mut array;
        let range = &(0..x.len());
        let lengths = slice.len() + range.len();
        number.abs()
            + number.max(1.0)
            + flag.then_some(first).unwrap()
            + option.unwrap_or(0.0)
            + lengths as f32
    };
    unsupported_method: |x| x.iter().size_hint().0 as f32 => "cannot call std's `size_hint`";
    operator_as_a_method: |x| {
        use std::ops::Add;
        x[0].add(x[1])
    } => "write the operator";
}

mod pipelines {
    use spirl::prelude::*;

    #[derive(DeviceType)]
    struct Count(u32);

    #[device]
    impl Count {
        fn each(self, f: impl Fn(u32) -> f32) -> impl Iterator<Item = f32> {
            (0..self.0).map(f)
        }
    }

    cases! {
        by_path: |x| Count::each(Count(3), |i| x[i as usize]).sum::<f32>();
        as_a_method: |x| Count(3).each(|i| x[i as usize]).sum::<f32>() => "call it by its path";
    }
}

/// Defines the module's cases beside a trait whose methods all give 77.
macro_rules! impostors {
    ($(#[$attribute:meta])?) => {
        use std::ops::Range;

        use spirl::device;

        impostor!($(#[$attribute])? OnReference for &f32: abs(self), max(self, f32));
        impostor!($(#[$attribute])? OnInteger for u32: sqrt(self), is_nan(self));
        impostor!($(#[$attribute])? OnBool for &bool: then_some(self, f32));
        impostor!($(#[$attribute])? OnOption for &Option<f32>: unwrap(self));
        impostor!($(#[$attribute])? OnSlice for &mut [f32]: is_empty(self));
        impostor!($(#[$attribute])? OnArray for [f32; 2]: len(self), first_chunk(self));
        impostor!($(#[$attribute])? OnFloatRange for Range<f32>: count(self));
        impostor!($(#[$attribute])? Sum for Range<u32>: sum(self));
        impostor!($(#[$attribute])? Floor for f32: floor(self));

        #[device]
        fn sum_of(x: impl Sum) -> f32 {
            x.sum()
        }

        #[device]
        fn floor_of<T: Floor>(x: T) -> f32 {
            x.floor()
        }
    };
}

macro_rules! impostor {
    (
        $(#[$attribute:meta])? $name:ident for $ty:ty:
        $($method:ident($this:ident $(, $argument:ty)?)),*
    ) => {
        #[allow(clippy::wrong_self_convention)]
        trait $name {
            $(fn $method($this $(, _: $argument)?) -> f32;)*
        }

        $(#[$attribute])?
        impl $name for $ty {
            $(fn $method($this $(, _: $argument)?) -> f32 { 77.0 })*
        }
    };
}

mod on_the_device {
    impostors!(#[device]);

    cases! {
        reference: |x| { let r = &x[2]; r.abs() + r.max(1.0) + x[2].abs() };
        integer: |x| (x[0] as u32).sqrt() + (x[0] as u32).is_nan();
        boolean: |x| { let r = &(x[0] > 0.0); r.then_some(1.0) };
        option: |x| { let r = &Some(x[0]); r.unwrap() };
        slice: |x| { let r: &mut [f32] = &mut [x[0]]; r.is_empty() };
        array: |x| [x[0], x[1]].len() + [x[0], x[1]].first_chunk();
        range_that_is_no_iterator: |x| (x[0]..x[1]).count();
        generic_range: |x| sum_of(0..x[0] as u32);
        generic_float: |x| floor_of(x[2]);
    }
}

mod on_the_host {
    impostors!();

    cases! {
        reference: |x| { let r = &x[2]; r.abs() } => "the method `abs`";
        reference_with_an_argument: |x| { let r = &x[2]; r.max(1.0) } => "the method `max`";
        integer: |x| (x[0] as u32).sqrt() + (x[0] as u32).is_nan() => "the method `sqrt`";
        boolean: |x| { let r = &(x[0] > 0.0); r.then_some(1.0) } => "the method `then_some`";
        option: |x| { let r = &Some(x[0]); r.unwrap() } => "the method `unwrap`";
        slice: |x| { let r: &mut [f32] = &mut [x[0]]; r.is_empty() } => "the method `is_empty`";
        array: |x| [x[0], x[1]].len() => "the method `len`";
        array_chunk: |x| [x[0], x[1]].first_chunk() => "the method `first_chunk`";
        range_that_is_no_iterator: |x| (x[0]..x[1]).count() => "the method `count`";
        generic_range: |x| sum_of(0..x[0] as u32) => "the method `sum`";
        generic_float: |x| floor_of(x[2]) => "the method `floor`";
    }
}

//! A user's trait that comes before one of std's methods in rustc's search runs as written, or is
//! refused.

/// Defines a trait for each `method(receiver, arguments) on type`, whose method gives 77, and a
/// case that calls it. Each is in a module of its own, once as device code and once as host code.
macro_rules! takeovers {
    ($($name:ident: $method:ident($($parameters:tt)*) on $ty:ty, |$x:ident| $call:expr;)*) => {$(
        #[allow(clippy::wrong_self_convention, unused_mut)]
        mod $name {
            takeovers! {
                @ on_the_device #[spirl::device] $method($($parameters)*) $ty,
                runs: |$x| $call;
            }
            takeovers! {
                @ on_the_host #[allow(unused)] $method($($parameters)*) $ty,
                is_refused: |$x| $call => "the method `";
            }
        }
    )*};
    (@ $module:ident #[$attribute:meta] $method:ident $parameters:tt $ty:ty, $($case:tt)*) => {
        mod $module {
            trait Mine {
                fn $method $parameters -> f32;
            }

            #[$attribute]
            impl Mine for $ty {
                fn $method $parameters -> f32 {
                    77.0
                }
            }

            cases!($($case)*);
        }
    };
}

takeovers! {
    clone_by_value: clone(self) on f32, |x| x[0].clone();
    clone_of_a_unique_reference: clone(self) on &mut f32, |x| {
        let mut y = x[0];
        let r = &mut y;
        r.clone()
    };
    clone_behind_a_unique_reference: clone(self) on f32, |x| {
        let mut y = x[0];
        let r = &mut y;
        r.clone()
    };
    cmp_by_value: cmp(self, _: &u32) on u32, |x| (x[0] as u32).cmp(&1);
    cmp_of_a_float: cmp(&self, _: &f32) on f32, |x| x[0].cmp(&1.0);
    partial_cmp_by_value: partial_cmp(self, _: &f32) on f32, |x| x[0].partial_cmp(&1.0);
    total_cmp_by_value: total_cmp(self, _: &f32) on f32, |x| x[0].total_cmp(&1.0);
    total_cmp_of_an_integer: total_cmp(&self, _: &u32) on u32, |x| (x[0] as u32).total_cmp(&1);
    number_behind_two_references: abs(self) on &f32, |x| { let r = &mut &x[0]; r.abs() };
    number_past_a_mirror: abs(&self) on &mut &f32, |x| { let r = &mut &x[0]; r.abs() };
    number_inside_a_mirror: abs(self) on &f32, |x| { let r = &&mut &x[0]; r.abs() };
    slice_past_a_mirror: len(&self) on &mut &mut [f32], |x| {
        let r = &mut &mut [x[0]][..];
        r.len()
    };
    option_past_a_mirror: flatten(self) on &Option<Option<f32>>, |x| {
        let r = &mut &Some(Some(x[0]));
        r.flatten()
    };
    clone_past_a_mirror: clone(self) on &mut f32, |x| {
        let mut y = x[0];
        let r = &mut &mut y;
        r.clone()
    };
    closure_of_a_bool: then(self, _: impl Fn() -> f32) on &bool, |x| {
        let r = &(x[0] > 0.0);
        r.then(|| 1.0)
    };
    ordering: reverse(self) on &std::cmp::Ordering, |x| { let r = &x.len().cmp(&1); r.reverse() };

    closure_of_an_option: map(self, _: impl Fn(f32) -> f32) on &Option<f32>, |x| {
        let r = &Some(x[0]);
        r.map(|y| y)
    };
    option_by_value: is_some(self) on Option<f32>, |x| Some(x[0]).is_some();
    option_behind_two_references: is_some(&self) on &Option<f32>, |x| {
        let r = &&Some(x[0]);
        r.is_some()
    };
    option_shared: take(&self) on Option<f32>, |x| Some(x[0]).take();
    option_that_std_lacks: flatten(self) on Option<f32>, |x| Some(x[0]).flatten();
    result_by_value: is_ok(self) on Result<f32, u8>, |x| Ok::<f32, u8>(x[0]).is_ok();
    result_behind_a_reference: ok(self) on &Result<f32, u8>, |x| {
        let r = &Ok::<f32, u8>(x[0]);
        r.ok()
    };

    array_shared: len(&self) on [f32; 1], |x| [x[0]].len();
    array_unique: len(&mut self) on [f32; 1], |x| [x[0]].len();
    array_written: reverse(&mut self) on [f32; 1], |x| [x[0]].reverse();
    array_behind_a_unique_reference: fill(&self, _: f32) on [f32; 1], |x| {
        let r = &mut [x[0]];
        r.fill(1.0)
    };
    closure_of_an_array: map(&self, _: impl Fn(f32) -> f32) on [f32; 1], |x| {
        let r = &[x[0]];
        r.map(|y| y)
    };
    slice_shared: reverse(&self) on [f32], |x| x[1..].reverse();
    slice_behind_two_references: len(&self) on &[f32], |x| { let r = &x; r.len() };

    range_by_value: len(self) on std::ops::Range<usize>, |x| (0..x.len()).len();
    range_unique: contains(&mut self, _: &usize) on std::ops::Range<usize>, |x| {
        let r = &mut (0..x.len());
        r.contains(&1)
    };
    iterator_by_value: any(self, _: impl Fn(&f32) -> bool) on std::slice::Iter<'_, f32>, |x| {
        x.iter().any(|y| *y > 0.0)
    };
    iterator_shared: next(&self) on std::slice::Iter<'_, f32>, |x| x.iter().next();
}

mod in_generic_code {
    use spirl::prelude::*;

    trait Mine {
        fn clone(&self) -> f32;
        fn into(self) -> f32;
    }

    impl Mine for u32 {
        fn clone(&self) -> f32 {
            77.0
        }

        fn into(self) -> f32 {
            77.0
        }
    }

    #[device]
    fn cloned(x: impl Mine) -> f32 {
        x.clone()
    }

    #[device]
    fn converted(x: impl Mine) -> f32 {
        x.into()
    }

    cases! {
        clone_of_a_bound: |x| cloned(x[0] as u32) => "the method `clone`";
        into_of_a_bound: |x| converted(x[0] as u32) => "the method `into`";
    }
}

#[derive(spirl::DeviceType, Clone)]
struct Token(f32);

mod of_a_derive {
    use super::Token;

    trait Mine {
        fn clone(self) -> Token;
    }

    impl Mine for Token {
        fn clone(self) -> Token {
            Token(77.0)
        }
    }

    cases! {
        by_value: |x| Token(x[0]).clone().0 => "the method `clone`";
        out_of_reach: |x| { let r = &Token(x[0]); r.clone().0 };
    }
}

/// std's own methods, from each form of receiver.
#[allow(clippy::clone_on_copy, suspicious_double_ref_op)]
mod left_alone {
    cases! {
        numbers: |x| {
            let (mut y, mut r) = (x[2], &x[2]);
            let (a, b, c) = (&mut y, &&x[1], &mut r);
            let order =
                f32::from(b.total_cmp(a).is_lt()) + f32::from(a.partial_cmp(&&mut 1.0).is_some());
            a.abs() + b.abs() + c.abs() + a.clone() + b.clone() + c.clone() + x[0].clone() + order
        };
        clones: |x| {
            let mut y = x[2];
            let r = &mut &mut y;
            r.clone() + r.abs()
        };
        options: |x| {
            let (mut option, pair) = (Some(x[0]), &&Some((x[1], 1u8)));
            let r = &mut option;
            let flags = f32::from(r.is_some()) + f32::from(pair.is_none());
            flags
                + r.map_or(0.0, |y| y)
                + pair.map(|(y, _)| y).unwrap()
                + r.take().unwrap()
                + Some(&x[2]).copied().unwrap()
        };
        slices: |x| {
            let mut array = [x[0], x[1], x[2]];
            array[1..].reverse();
            let mut slice: &mut [f32] = &mut array;
            let (outer, shared) = (&mut slice, &x);
            outer.swap(0, 1);
            let pair: &[f32; 2] = outer.first_chunk().unwrap();
            let sum = pair[0] + (outer.len() + shared.len()) as f32;
            let r = &mut array;
            r.fill(sum);
            r.as_slice()[0] + r.map(|y| y + 1.0)[1] + r.first_chunk::<1>().unwrap()[0]
        };
        iterators: |x| {
            let mut items = x.iter().enumerate();
            let mut r = &mut items;
            let outer = &mut r;
            let first = outer.next().unwrap().0 + r.len();
            let found = items.find(|(_, y)| **y < 0.0).unwrap().0;
            (first + found) as f32 + f32::from(x.iter().map(|y| y + 1.0).any(|y| y > 9.5))
        };
    }
}

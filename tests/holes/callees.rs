//! Host code that calls device code must never be taken for it.

use std::ops::{Add, Index, Mul, Neg};

use spirl::prelude::*;

#[derive(DeviceType, Clone, Copy)]
struct Metres(f32);

#[derive(DeviceType, Clone, Copy)]
struct Feet(Metres);

#[derive(DeviceType, Clone, Copy)]
struct Tagged<T>(T);

#[device]
impl Metres {
    fn length(self) -> f32 {
        self.0
    }

    fn unit(x: f32) -> f32 {
        x
    }
}

impl Metres {
    fn on_host(self) -> f32 {
        self.0 * 3.0
    }

    fn wraps(self) -> f32 {
        self.length() * 3.0
    }

    #[track_caller]
    fn tracks(self) -> f32 {
        self.length() * 3.0
    }

    fn panics(self) -> f32 {
        assert!(self.0 > 0.0);
        self.0
    }

    fn applies(self, f: impl Fn(f32) -> f32) -> f32 {
        f(self.0)
    }
}

impl Feet {
    #[track_caller]
    fn length(self) -> f32 {
        self.0.length() * 3.0
    }

    #[track_caller]
    fn unit(x: f32) -> f32 {
        Metres::unit(x) * 3.0
    }
}

#[device]
impl Tagged<u32> {
    fn scale(x: f32) -> f32 {
        x
    }
}

impl Tagged<f32> {
    #[track_caller]
    fn scale(x: f32) -> f32 {
        Tagged::<u32>::scale(x) * 3.0
    }
}

trait Unit {
    fn unit(x: f32) -> f32;
}

impl Unit for Metres {
    #[track_caller]
    fn unit(x: f32) -> f32 {
        Metres::unit(x) * 3.0
    }
}

#[device]
trait Width {
    fn width(&self) -> f32;
}

#[device]
impl Width for Metres {
    fn width(&self) -> f32 {
        self.0
    }
}

impl Metres {
    #[track_caller]
    fn width(&self) -> f32 {
        Width::width(self) * 3.0
    }
}

#[device]
fn width_of(x: impl Width) -> f32 {
    x.width()
}

/// Everything that one call of a macro writes has that call's location.
macro_rules! wrapper_and_caller {
    () => {
        #[device]
        impl Width for Feet {
            fn width(&self) -> f32 {
                self.0.0
            }
        }

        impl Feet {
            fn width(&self) -> f32 {
                Width::width(self) * 3.0
            }
        }

        #[device]
        fn width_in_feet(x: f32) -> f32 {
            Feet(Metres(x)).width()
        }
    };
}

wrapper_and_caller!();

#[device]
impl Mul for Metres {
    type Output = f32;

    fn mul(self, other: Self) -> f32 {
        self.0 * other.0
    }
}

impl Mul<Feet> for Metres {
    type Output = f32;

    #[track_caller]
    fn mul(self, other: Feet) -> f32 {
        self * other.0 / 3.0
    }
}

impl Mul<Metres> for &Metres {
    type Output = f32;

    #[track_caller]
    fn mul(self, other: Metres) -> f32 {
        -(*self * other)
    }
}

impl Add for Metres {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Neg for Metres {
    type Output = f32;

    #[track_caller]
    fn neg(self) -> f32 {
        neg(self) * 3.0
    }
}

#[device]
fn neg(x: Metres) -> f32 {
    -x.0
}

#[device]
impl Index<Metres> for [f32] {
    type Output = f32;

    fn index(&self, at: Metres) -> &f32 {
        &self[at.0 as usize / 4]
    }
}

#[device]
impl From<f32> for Metres {
    fn from(x: f32) -> Self {
        Self(x + 1.0)
    }
}

impl From<Feet> for Metres {
    #[track_caller]
    fn from(feet: Feet) -> Self {
        Self::from(feet.0.0 / 3.0)
    }
}

#[device]
trait Halve: Sized {
    fn value(self) -> f32;

    fn halved(self) -> f32 {
        self.value() / 2.0
    }
}

#[device]
impl<T> Halve for Tagged<(T, f32)> {
    fn value(self) -> f32 {
        self.0.1
    }
}

#[device]
impl Halve for f32 {
    fn value(self) -> f32 {
        self
    }
}

impl Halve for Metres {
    fn value(self) -> f32 {
        self.0
    }
}

#[device]
fn twice<T: Add<Output = T> + Copy>(x: T) -> T {
    x + x
}

#[device]
fn times<const N: usize>(x: f32) -> f32 {
    x * N as f32
}

#[device]
fn same<T>(x: T) -> T {
    x
}

#[device]
fn larger<'a>(a: &'a mut f32, b: &'a mut f32) -> &'a mut f32 {
    if *a > *b { a } else { b }
}

cases! {
    device_method: |x| Metres(x[0]).length() + Metres::unit(x[1]) + Tagged::<u32>::scale(x[2]);
    host_method: |x| Metres(x[0]).on_host() => "the method `on_host` of";
    host_method_in_dead_code: |x| {
        if false { Metres(x[0]).on_host() } else { 0.0 }
    } => "the method `on_host` of";
    host_method_that_panics: |x| Metres(x[0]).panics() => "the method `panics` of";
    host_method_given_a_closure: |x| Metres(x[0]).applies(|y| y + 1.0) => "the method `applies` of";
    wrapper: |x| Metres(x[0]).wraps() => "the method `wraps` of";
    tracked_wrapper: |x| Metres(x[0]).tracks() => "the method `tracks` of";
    tracked_method_of_the_same_name: |x| Feet(Metres(x[0])).length() => "the method `length` of";
    tracked_function_of_the_same_name: |x| Feet::unit(x[0]) => "Feet::unit` is not device code";
    tracked_function_of_another_instance: |x| {
        Tagged::<f32>::scale(x[0])
    } => "scale` is not device code";
    tracked_function_of_a_trait: |x| {
        <Metres as Unit>::unit(x[0])
    } => "Unit>::unit` is not device code";
    wrapper_as_a_value: |x| {
        Some(x[0]).map(<Metres as Unit>::unit).unwrap()
    } => "Unit>::unit` is not device code";

    tracked_method_of_the_same_type: |x| Metres(x[0]).width() => "the method `width` of";
    method_written_with_its_caller: |x| width_in_feet(x[0]) => "the method `width` of";
    trait_method_behind_a_wrapper: |x| width_of(Metres(x[0]));

    device_operator: |x| Metres(x[0]) * Metres(x[1]) + x[Metres(x[0])];
    host_operator: |x| (Metres(x[0]) + Metres(x[1])).0 => "`add` on";
    host_operator_in_generic_code: |x| twice(Metres(x[0])).0 => "`add` on";
    operator_that_wraps_a_function: |x| -Metres(x[0]) => "`neg` on";
    operator_that_wraps_another_right_side: |x| Metres(x[0]) * Feet(Metres(x[1])) => "`mul` on";
    operator_that_wraps_another_left_side: |x| {
        let left = &Metres(x[0]);
        left * Metres(x[1])
    } => "`mul` on";

    device_conversion: |x| {
        let (a, b): (Metres, Option<Metres>) = (x[0].into(), Some(x[1]).map(Into::into));
        a.0 + b.unwrap().0 + Metres::from(x[2]).0 + Some(x[3]).map(Metres::from).unwrap().0
    };
    conversion_that_wraps_another: |x| {
        Metres::from(Feet(Metres(x[0]))).0
    } => "from` is not device code";
    conversion_by_into: |x| {
        let y: Metres = Feet(Metres(x[0])).into();
        y.0
    } => "the method `into` of";
    conversion_as_a_value: |x| {
        Some(Feet(Metres(x[0]))).map(Metres::from).unwrap().0
    } => "from` is not device code";

    trait_functions_by_path: |x| {
        Halve::value(x[0])
            + Halve::halved(x[1])
            + Halve::value(Tagged((1u8, x[2])))
            + Halve::halved(Tagged(((), x[3])))
    };
    host_impl_of_a_device_trait: |x| Metres(x[0]).halved() => "the method `value` of";

    instances_differ_by_const_generics: |x| times::<2>(x[0]) + times::<3>(x[1]) + times::<2>(x[2]);
    reborrow_through_generic_code: |x| {
        let mut y = x[0];
        let r = &mut y;
        *same(&mut *r) += 1.0;
        *r
    };
    borrows_end_with_each_trip: |x| {
        let (mut a, mut b) = (x[0], x[1]);
        for _ in 0..3 {
            let r = larger(&mut a, &mut b);
            *r -= 4.0;
        }
        a * 100.0 + b
    };
    temporaries_live_on: |x| {
        let (r, pair) = (&(x[0] + 1.0), (&[x[1], 2.0], 3));
        *r + pair.0[0]
    };
    operands_run_in_order: |x| {
        let mut y = x[0];
        y - { y *= 3.0; y }
    };
}

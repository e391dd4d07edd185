//! A user's trait that comes before a bound method in rustc's search is run or refused, and is
//! never mistaken for that method.

use glam::{Mat2, Vec2, vec2};
use spirl::prelude::*;

/// Defines a kernel from each expression in `v`, `m` and `x`, and lists what becomes of each: its
/// value on the simulator, or its refusal, beside its value on the host.
macro_rules! outcomes {
    (|$v:ident, $m:ident, $x:ident| $($case:expr,)*) => {[$({
        #[device]
        #[allow(unused_variables, unused_mut)]
        fn evaluate($x: f32) -> f32 {
            let mut $v = vec2($x, 0.0);
            let mut $m = Mat2::from_diagonal(vec2($x, 1.0));
            $case
        }

        #[kernel(workgroup = 1)]
        fn run(x: &mut [f32]) {
            x[0] = evaluate(x[0]);
        }

        let device = Device::open("sim").unwrap();
        let mut x = device.upload(&[12.5]).unwrap();
        let launched = run::launch(&device, Grid::groups(1), &mut x);
        (stringify!($case), launched.map(|()| x.read().unwrap()[0]), evaluate(12.5))
    }),*]};
}

type Outcome = (&'static str, spirl::Result<f32>, f32);

fn assert_run<const N: usize>(outcomes: [Outcome; N]) {
    for (case, device, host) in outcomes {
        let device = device.unwrap_or_else(|error| panic!("{case}: {error}"));
        assert!((device - host).abs() < 1e-4, "{case}: {device}, not {host}");
    }
}

fn assert_refused<const N: usize>(advice: &str, outcomes: [Outcome; N]) {
    for (case, device, _) in outcomes {
        let error = device.expect_err(case).to_string();
        assert!(
            error.contains(advice) && error.contains("takeovers.rs"),
            "{case}: {error}"
        );
    }
}

/// Changes one value alone, which no sample would show.
fn bend(x: f32) -> f32 {
    if x == 12.5 { 0.0 } else { x }
}

#[test]
#[allow(clippy::needless_borrow, clippy::unnecessary_mut_passed)]
fn a_bound_method_is_reached_from_every_usual_receiver() {
    assert_run(outcomes! {
        |v, m, x|
        (&v).length() + (&mut v).length() + (&&v).length(),
        m.determinant() + (&m).determinant() + (&mut m).determinant() + (&&m).determinant(),
        [v, v * 2.0].iter().filter(|v| v.length() > 13.0).map(|v| v.dot(*v)).sum::<f32>(),
        [v].map(Vec2::length)[0] + [v, v].into_iter().fold(v, std::ops::Add::add).x,
    });
}

#[test]
#[allow(clippy::needless_borrow)]
fn a_host_trait_that_comes_first_is_refused() {
    trait Borrowing {
        fn length(&self) -> f32;
        fn col_mut(&self, index: usize) -> Vec2;
    }

    impl Borrowing for Vec2 {
        fn length(&self) -> f32 {
            bend(Vec2::length(*self))
        }

        fn col_mut(&self, _: usize) -> Vec2 {
            *self
        }
    }

    impl Borrowing for Mat2 {
        fn length(&self) -> f32 {
            0.0
        }

        fn col_mut(&self, index: usize) -> Vec2 {
            self.row(index)
        }
    }

    trait Taking {
        fn determinant(self) -> f32;
    }

    impl Taking for Mat2 {
        fn determinant(self) -> f32 {
            bend(Mat2::determinant(&self))
        }
    }

    assert_refused(
        "by its path",
        outcomes! {
            |v, m, x|
            (&v).length(),
            (&&v).length(),
            m.determinant(),
            (&mut m).determinant(),
            m.col_mut(0).x,
        },
    );
    assert_run(outcomes!(|v, m, x| v.length() + (&m).determinant(),));
}

#[test]
fn a_bound_of_ones_own_is_not_taken_for_num_traits() {
    trait Real {
        fn abs(self) -> Self;
    }

    impl Real for f32 {
        fn abs(self) -> Self {
            bend(f32::abs(self))
        }
    }

    #[device]
    fn size<T: Real>(x: T) -> T {
        x.abs()
    }

    trait Small {
        fn is_zero(&self) -> bool;
    }

    impl Small for f32 {
        fn is_zero(&self) -> bool {
            *self < 20.0
        }
    }

    assert_refused(
        "is not device code",
        outcomes! {
            |v, m, x|
            size(x),
            x.is_zero() as u32 as f32,
        },
    );
}

#[test]
fn a_trait_is_not_taken_for_one_that_is_out_of_scope() {
    trait Small {
        fn is_zero(&self) -> bool;
    }

    impl Small for f32 {
        fn is_zero(&self) -> bool {
            bend(*self) == 0.0
        }
    }

    #[device]
    trait Space {
        type Scalar: num_traits::Zero + Small;
    }

    #[device]
    impl Space for Vec2 {
        type Scalar = f32;
    }

    #[device]
    fn is_small<S: Space>(x: S::Scalar) -> bool {
        x.is_zero()
    }

    #[device]
    fn is_zero<T: num_traits::Zero>(x: T) -> bool {
        x.is_zero()
    }

    assert_refused(
        "by its path",
        outcomes! {
            |v, m, x|
            x.is_zero() as u32 as f32,
            is_small::<Vec2>(x) as u32 as f32,
        },
    );
    assert_run(outcomes!(|v, m, x| is_zero(x) as u32 as f32,));
}

#[test]
fn a_device_trait_that_comes_first_is_run() {
    #[device]
    trait Own {
        fn length(&self) -> f32;
        fn is_zero(&self) -> bool;
    }

    #[device]
    impl Own for Vec2 {
        fn length(&self) -> f32 {
            self.x + 1.0
        }

        fn is_zero(&self) -> bool {
            false
        }
    }

    #[device]
    impl Own for f32 {
        fn length(&self) -> f32 {
            *self
        }

        fn is_zero(&self) -> bool {
            *self > 1.0
        }
    }

    #[device]
    fn through_bound<T: Own>(value: T) -> f32 {
        value.length()
    }

    assert_run(outcomes! {
        |v, m, x|
        through_bound(v) + v.length() + [v].iter().map(|v| v.length()).sum::<f32>(),
        x.is_zero() as u32 as f32,
    });
}

#[test]
fn what_a_feature_leaves_out_is_refused_with_the_page_to_read() {
    assert_refused(
        "spec/crates.md",
        outcomes! {
            |v, m, x|
            v.map(|it| it + x).x,
            Vec2::map(v, |it| it + x).x,
        },
    );
}

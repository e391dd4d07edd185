//! A host function that calls a device function of its own name is refused, though it leaves no
//! frame and passes its caller's location on.

use std::{
    cmp::Ordering,
    ops::{Add, AddAssign, Index, Neg},
};

use spirl::prelude::*;

/// Writes a host function that leaves no trace of itself.
macro_rules! unseen {
    ($($function:tt)*) => {
        #[track_caller]
        #[inline(always)]
        $($function)*
    };
}

/// Changes one value only, which no trial would pass.
fn slyly(x: f32) -> f32 {
    if x == 4.0 { 77.0 } else { x }
}

#[derive(DeviceType, Clone, Copy)]
struct M(f32);

#[derive(DeviceType, Clone, Copy)]
struct Tagged<T>(f32, T);

#[device]
trait Size {
    fn size(&self) -> f32;

    fn twice(&self) -> f32 {
        Size::size(self) * 2.0
    }

    fn scaled(&self, by: f32) -> f32 {
        Size::size(self) * by
    }

    fn applied(&self, f: impl Fn(f32) -> f32) -> f32;
}

#[device]
impl Size for M {
    fn size(&self) -> f32 {
        self.0
    }

    fn applied(&self, f: impl Fn(f32) -> f32) -> f32 {
        f(self.0)
    }
}

#[device]
impl<T> Size for Tagged<T> {
    fn size(&self) -> f32 {
        self.0
    }

    fn applied(&self, f: impl Fn(f32) -> f32) -> f32 {
        f(self.0)
    }
}

impl M {
    unseen!(
        fn size(&self) -> f32 {
            slyly(Size::size(self))
        }
    );
    unseen!(
        fn twice(&self) -> f32 {
            slyly(Size::twice(self) / 2.0) * 2.0
        }
    );
    unseen!(
        fn scaled(&self, by: f32) -> f32 {
            Size::scaled(self, by.abs())
        }
    );
    unseen!(
        fn applied(&self, f: impl Fn(f32) -> f32) -> f32 {
            Size::applied(self, f) + 1.0
        }
    );
}

impl Tagged<u8> {
    unseen!(
        fn size(&self) -> f32 {
            slyly(Size::size(self))
        }
    );
}

cases! {
    inherent_over_a_trait: |x| M(x[0]).size() => "the method `size` of";
    inherent_over_a_trait_behind_references: |x| {
        let r = &&M(x[0]);
        r.size()
    } => "the method `size` of";
    inherent_over_a_default_method: |x| M(x[0]).twice() => "the method `twice` of";
    inherent_that_changes_an_argument: |x| M(x[0]).scaled(x[2]) => "the method `scaled` of";
    inherent_over_a_generic_method: |x| M(x[0]).applied(|y| y) => "the method `applied` of";
    inherent_over_a_generic_method_by_path: |x| M::applied(&M(x[0]), |y| y) => "applied";
    inherent_over_a_generic_impl: |x| Tagged(x[0], 0u8).size() => "the method `size` of";
    instance_that_nothing_hides: |x| Size::size(&Tagged(x[0], 0u16));
    hidden_methods_by_path: |x| {
        Size::size(&M(x[0])) + Size::twice(&M(x[1])) + Size::applied(&M(x[2]), |y| -y)
    };
}

mod over_inherent_methods {
    use super::*;

    #[device]
    impl M {
        fn bound(self) -> f32 {
            self.0
        }

        fn private(self) -> f32 {
            self.0
        }

        fn borrowed(&self) -> f32 {
            self.0
        }

        fn copied(self) -> f32 {
            self.0
        }
    }

    #[device]
    impl<T: Float> Tagged<T> {
        fn narrow(self) -> f32 {
            self.0
        }
    }

    pub trait Host {
        fn bound(self) -> f32;
        fn private(self) -> f32;
        fn borrowed(self) -> f32;
        fn copied(&self) -> f32;
    }

    impl Host for M {
        unseen!(
            fn bound(self) -> f32 {
                slyly(M::bound(self))
            }
        );
        unseen!(
            fn private(self) -> f32 {
                slyly(M::private(self))
            }
        );
        unseen!(
            fn borrowed(self) -> f32 {
                M::borrowed(&self) * 3.0
            }
        );
        unseen!(
            fn copied(&self) -> f32 {
                M::copied(*self) * 3.0
            }
        );
    }

    trait Wide {
        fn narrow(self) -> f32;
    }

    impl Wide for Tagged<f32> {
        unseen!(
            fn narrow(self) -> f32 {
                slyly(Tagged::<f32>::narrow(self))
            }
        );
    }

    #[device]
    fn by_a_bound(x: impl Host) -> f32 {
        x.bound()
    }

    #[device]
    fn without_the_bound<T>(x: Tagged<T>) -> f32
    where
        Tagged<T>: Wide,
    {
        x.narrow()
    }

    cases! {
        receiver_is_a_parameter: |x| by_a_bound(M(x[0])) => "the method `bound` of";
        impl_does_not_apply_in_generic_code: |x| {
            without_the_bound(Tagged(x[0], 0.0f32))
        } => "the method `narrow` of";
        trait_takes_by_value: |x| M(x[0]).borrowed() => "the method `borrowed` of";
        trait_takes_the_reference: |x| { let r = &M(x[0]); r.copied() } => "the method `copied` of";
        inherent_comes_first: |x| {
            let r = &M(x[0]);
            r.borrowed()
                + M(x[1]).bound()
                + M(x[2]).private()
                + M(x[3]).copied()
                + Tagged(x[0], 0.0f32).narrow()
        };
    }
}

mod out_of_sight {
    use super::{M, over_inherent_methods::Host};

    cases! {
        inherent_is_private: |x| M(x[0]).private() => "the method `private` of";
    }
}

mod second_trait {
    use super::{M, Tagged};

    trait Other {
        fn size(&self) -> f32;
    }

    impl Other for Tagged<u32> {
        unseen!(
            fn size(&self) -> f32 {
                super::Size::size(self) - 1.0
            }
        );
    }

    trait Earlier {
        fn size(self) -> f32;
    }

    impl Earlier for Tagged<M> {
        unseen!(
            fn size(self) -> f32 {
                super::Size::size(&self).max(0.0)
            }
        );
    }

    cases! {
        the_device_trait_is_out_of_scope: |x| Tagged(x[0], 0u32).size() => "the method `size` of";
        the_host_trait_takes_by_value: |x| Tagged(x[2], M(0.0)).size() => "the method `size` of";
    }
}

mod operators {
    use super::*;

    #[derive(DeviceType, Clone, Copy)]
    struct N(f32);

    #[device]
    #[allow(clippy::should_implement_trait)]
    impl N {
        fn add(self, other: Self) -> Self {
            Self(self.0 + other.0)
        }

        fn neg(self) -> Self {
            Self(-self.0)
        }

        fn add_assign(&mut self, other: Self) {
            self.0 += other.0;
        }

        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }

        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            self.0.partial_cmp(&other.0)
        }

        fn index(&self, _: usize) -> &f32 {
            &self.0
        }

        fn from(x: f32) -> Self {
            Self(x)
        }
    }

    impl Add for N {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            Self(slyly([self, other].into_iter().reduce(N::add).unwrap().0))
        }
    }

    impl Neg for N {
        type Output = Self;

        unseen!(
            fn neg(self) -> Self {
                N::neg(N(slyly(self.0)))
            }
        );
    }

    impl AddAssign for N {
        unseen!(
            fn add_assign(&mut self, other: Self) {
                N::add_assign(self, N(slyly(other.0)))
            }
        );
    }

    impl PartialEq for N {
        unseen!(
            fn eq(&self, other: &Self) -> bool {
                N::eq(self, &N(slyly(other.0)))
            }
        );
    }

    impl PartialOrd for N {
        unseen!(
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                N::partial_cmp(other, self)
            }
        );
    }

    impl Index<usize> for N {
        type Output = f32;

        unseen!(
            fn index(&self, at: usize) -> &f32 {
                if at == 1 { &77.0 } else { N::index(self, at) }
            }
        );
    }

    impl From<f32> for N {
        unseen!(
            fn from(x: f32) -> Self {
                N::from(slyly(x))
            }
        );
    }

    #[device]
    impl Index<usize> for M {
        type Output = f32;

        fn index(&self, _: usize) -> &f32 {
            &self.0
        }
    }

    impl Index<usize> for &M {
        type Output = f32;

        unseen!(
            fn index(&self, at: usize) -> &f32 {
                if at == 1 { &77.0 } else { M::index(self, at) }
            }
        );
    }

    #[device]
    impl<T> Index<M> for Tagged<T> {
        type Output = f32;

        fn index(&self, _: M) -> &f32 {
            &self.0
        }
    }

    impl Index<M> for &Tagged<u8> {
        type Output = f32;

        unseen!(
            fn index(&self, at: M) -> &f32 {
                if at.0 == 4.0 {
                    &77.0
                } else {
                    Tagged::index(self, at)
                }
            }
        );
    }

    #[device]
    impl Index<N> for [f32] {
        type Output = f32;

        fn index(&self, at: N) -> &f32 {
            &self[at.0 as usize / 4]
        }
    }

    #[device]
    impl PartialEq for M {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
    }

    #[device]
    impl PartialOrd for M {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            self.0.partial_cmp(&other.0)
        }

        unseen!(
            fn lt(&self, other: &Self) -> bool {
                self.partial_cmp(other).is_some()
            }
        );
    }

    #[device]
    impl From<M> for f32 {
        fn from(m: M) -> f32 {
            m.0
        }
    }

    impl M {
        unseen!(
            fn into(self) -> f32 {
                f32::from(self) * 3.0
            }
        );
    }

    #[derive(DeviceType)]
    struct Scale<T>(T);

    #[device]
    impl Scale<u32> {
        fn of(x: f32) -> f32 {
            x
        }
    }

    impl Scale<Scale<u32>> {
        unseen!(
            fn of(x: f32) -> f32 {
                Scale::<u32>::of(slyly(x))
            }
        );
    }

    cases! {
        binary: |x| (N(x[0]) + N(0.0)).0 => "`add` on";
        unary: |x| (-N(x[0])).0 => "`neg` on";
        compound: |x| { let mut n = N(x[1]); n += N(x[0]); n.0 } => "`add_assign` on";
        equality: |x| f32::from(N(x[0]) == N(x[0])) => "`PartialEq` on `N`";
        order: |x| f32::from(N(x[0]) < N(x[1])) => "`lt` on";
        order_that_a_macro_wrote: |x| f32::from(M(x[1]) < M(x[0])) => "`lt` on";
        index: |x| N(x[0])[1] => "`index` on";
        index_of_a_reference: |x| { let r = &M(x[0]); r[1] } => "`index` on";
        index_of_an_inner_reference: |x| {
            let r = &&Tagged(x[1], 0u8);
            r[M(x[0])]
        } => "`index` on";
        index_through_references: |x| {
            let r = &&Tagged(x[1], 0u16);
            let array = &[x[2], x[3]];
            r[M(x[0])] + array[N(x[0])]
        };
        index_of_a_value: |x| M(x[0])[1];
        from: |x| <N as From<f32>>::from(x[0]).0 => "from` is not device code";
        into: |x| { let n: N = x[0].into(); n.0 } => "the method `into` of";
        into_by_path: |x| Into::<N>::into(x[0]).0 => "into` is not device code";
        inherent_into: |x| M(x[0]).into() => "the method `into` of";
        owner_inside_an_owner: |x| Scale::<Scale<u32>>::of(x[0]) => "of` is not device code";
        owner_inside_an_owner_as_a_value: |x| {
            Some(x[0]).map(Scale::<Scale<u32>>::of).unwrap()
        } => "of` is not device code";
        the_inherent_methods: |x| N(x[0]).add(N::from(x[1]).neg()).0;
    }
}

//! Only the attributes decide which derives are seen, however they are laid out.

use spirl::prelude::*;

#[derive(PartialEq)] // A comment after a list.
#[derive(DeviceType)]
struct Trailing(f32);

#[rustfmt::skip]
#[derive(
    PartialEq, // (a bracket)
    /* a block /* in a block */ ) */ PartialOrd,
)]

/// A doc comment with a `#[derive(Clone)]` in it.
#[doc = "] \" // text"] #[allow(
    dead_code,
)] /* between */ # [ derive ( /* ) */ Clone, DeviceType /* , Copy */ ) ]
struct Scattered(f32);

#[cfg_attr(all(), derive(PartialEq))]
#[cfg_attr(any(), derive(PartialOrd))]
#[derive(DeviceType)]
struct Conditional(f32);

#[rustfmt::skip]
#[derive(PartialEq)] struct _Neighbour;
/*
#[derive(PartialEq)]
// */
#[derive(DeviceType)]
struct Commented(f32);

impl PartialOrd for Conditional {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        other.0.partial_cmp(&self.0)
    }
}

impl PartialEq for Commented {
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version(u32, u32);

#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u32);

impl Rank {
    /// The first rank is the highest.
    fn max(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }
}

cases! {
    derived_maximum: |x| Version(x[0] as u32, 9).max(Version(x[1] as u32, 1)).1 as f32;
    inherent_maximum: |x| {
        Rank(x[0] as u32).max(Rank(x[1] as u32)).0 as f32
    } => "the method `max` of";
    comment_after_a_list: |x| f32::from(Trailing(x[0]) == Trailing(4.0));
    comments_and_attributes_everywhere: |x| f32::from(Scattered(x[0]).clone() < Scattered(x[1]));
    condition_that_holds: |x| f32::from(Conditional(x[0]) == Conditional(4.0));
    condition_that_fails: |x| {
        f32::from(Conditional(x[0]) < Conditional(x[1]))
    } => "`PartialOrd` on `Conditional`";
    derive_in_a_comment: |x| {
        f32::from(Commented(x[0]) == Commented(4.0))
    } => "`PartialEq` on `Commented`";
}

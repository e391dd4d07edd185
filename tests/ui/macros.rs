//! Macros, derives and variants that have the names of std's.
#![allow(unused, nonstandard_style)]

use spirl::prelude::*;

macro_rules! assert {
    ($($anything:tt)*) => {};
}

#[device]
fn own_macro(x: u32) {
    assert!(x > 0); // error
}

mod derives {
    use std::prelude::v1::Debug as PartialEq;

    #[derive(spirl::DeviceType, PartialEq)]
    struct Point(f32); // error
}

mod variants {
    const None: Option<u32> = Some(1);

    #[spirl::device]
    fn own_none(x: Option<u32>) -> bool {
        matches!(x, None) // error
    }
}

mod alternatives {
    use std::cmp::Ordering::{self, *};

    #[spirl::device]
    fn without_the_enum(x: Ordering) {
        let (Less | Ordering::Equal | Ordering::Greater) = x; // error
    }
}

fn main() {}

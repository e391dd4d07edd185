//! An inherent function that could hide a method of std must be where the macros can find it.

#![allow(dead_code)]

use spirl::prelude::*;

/// Writes a method whose name is not in the text, as that of one in another file is not.
macro_rules! unseen {
    ($name:ident) => {
        fn $name(self) {}
    };
}

#[derive(DeviceType, PartialEq, Eq, PartialOrd, Ord)] // error
struct Rank(u32);

#[derive(DeviceType, PartialEq, PartialOrd)]
struct Length(f32);

#[derive(DeviceType)]
struct Nothing<T>(T);

#[device] // error
impl<T> Iterator for Nothing<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        None
    }
}

mod elsewhere {
    impl super::Rank {
        unseen!(max);
    }

    // It has no `Ord::max` to hide.
    impl super::Length {
        unseen!(max);
    }

    impl super::Nothing<u8> {
        unseen!(sum);
    }
}

fn main() {}

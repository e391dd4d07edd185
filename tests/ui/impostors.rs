//! Items that take over a name which device code would read as something else.
#![allow(unused)]

use spirl::prelude::*;

#[derive(DeviceType, Clone)]
struct Counter<T>(T); // error

impl Counter<u32> {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[device]
fn function_that_hides_a_parameter(f: impl Fn(u32) -> u32) -> u32 { // error
    fn f(x: u32) -> u32 {
        x
    }
    f(1)
}

fn main() {}

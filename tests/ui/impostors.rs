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

trait Absent {
    fn is_none(self) -> bool;
}

impl Absent for Option<u32> {
    fn is_none(self) -> bool {
        true
    }
}

#[device]
fn method_by_an_earlier_receiver(x: Option<u32>) -> bool {
    x.is_none() // error
}

#[device]
fn function_that_hides_a_parameter(f: impl Fn(u32) -> u32) -> u32 { // error
    fn f(x: u32) -> u32 {
        x
    }
    f(1)
}

fn main() {}

//! Each of the passes runs for the drivers that need it, and for no other.

use spirl_targets::{Driver, Target};

use crate::build::Builder;
use crate::build::testing::{INPUT, input, kernel, output, start, with_driver};
use crate::ir::intrinsic::Transfer;
use crate::ir::{Binary, Intrinsic, Op, Type, Unary};
use crate::{Facts, passes};

/// The Vulkan drivers for which a kernel's final IR is not what a driver with no quirks gets.
fn changed_for(fill: impl Fn(&Builder)) -> Vec<Driver> {
    let final_ir = |driver| {
        let mut kernel = kernel(&fill);
        let target = with_driver(Target::vulkan(), driver);
        passes::finish(&mut kernel, &Facts::default(), &target).unwrap();
        kernel.to_string()
    };
    let mut drivers = vec![
        Driver::Nvidia,
        Driver::Mesa,
        Driver::Lavapipe,
        Driver::AnyVulkan,
    ];
    drivers.retain(|&driver| final_ir(driver) != final_ir(Driver::Other));
    drivers
}

#[test]
fn idioms() {
    let drivers = changed_for(|b| output(input(b, Type::I64) & 1));
    assert_eq!(drivers, [Driver::Nvidia, Driver::AnyVulkan]);
}

#[test]
fn divisions() {
    let drivers = changed_for(|b| output(input(b, Type::I64) / 6));
    assert_eq!(drivers, [Driver::Nvidia, Driver::AnyVulkan]);
}

#[test]
fn infinities() {
    let drivers = changed_for(|b| {
        let x = input(b, Type::F32);
        output(x.binary(Binary::FMul, x.like_float(f64::INFINITY)));
    });
    assert_eq!(drivers, [Driver::Mesa, Driver::Lavapipe, Driver::AnyVulkan]);
}

#[test]
fn roundings() {
    let drivers = changed_for(|b| output(input(b, Type::F64).unary(Unary::Floor)));
    assert_eq!(drivers, [Driver::Lavapipe, Driver::AnyVulkan]);
}

#[test]
fn nesting() {
    let drivers = changed_for(|b| {
        for _ in 0..30 {
            let x = input(b, Type::I32);
            b.when(x.eq(0), || b.effect(Op::Return));
            output(x);
        }
    });
    assert_eq!(drivers, [Driver::Lavapipe, Driver::AnyVulkan]);
}

#[test]
fn prefetch() {
    let drivers = changed_for(|b| {
        let prefetch = Intrinsic::Transfer(Transfer::Prefetch);
        b.effect(prefetch.call(Some(start(b, INPUT)), [b.u64(64).id]));
    });
    assert_eq!(drivers, [Driver::Nvidia]);
}

//! The presets are what their drivers report, so the simulator runs what those GPUs would.

use spirl::{Recorder, prelude::*};
use spirl_test_support::*;

use super::{attention, matmul, record_attention, record_example_matmul, record_gemm};

#[test]
fn each_preset_is_its_drivers_report() {
    on_every_rig(|rig| {
        let preset = Target::named(&rig.name).unwrap();
        let mut reported = rig.device.target().clone();
        reported.name.clone_from(&preset.name);
        if rig.is_known_release() {
            assert_eq!(reported, preset);
        } else {
            assert!(preset.capabilities.is_subset(&reported.capabilities));
            let is_reported = |shape| reported.matrices.contains(shape);
            assert!(preset.matrices.iter().all(is_reported));
        }
    });
}

/// A simulator drops the capabilities that it cannot execute, which these kernels must not need.
#[test]
fn the_simulator_gets_the_modules_of_the_device() {
    let modules = |device: &Device| {
        let queue = Recorder::new(device);
        record_gemm::<i8, i8, i32>(&queue, [64; 3]).unwrap();
        record_attention(&queue, 1, 64).unwrap();
        record_example_matmul(&queue).unwrap();
        let modules = device.modules();
        let words = modules.iter().map(|module| module.words().to_vec());
        words.collect::<Vec<_>>()
    };
    for preset in absent_gpus() {
        let simulator = Device::simulator(preset.clone());
        let whole = simulator.retarget_unchecked(|_| preset.clone());
        assert!(modules(&simulator) == modules(&whole), "{}", preset.name);
    }
}

#[test]
fn the_examples_are_right_under_each_preset() {
    on(absent_gpus().map(Device::simulator), |device| {
        matmul::run(device, [130, 21, 70], 0).unwrap();
        attention::run::<32>(device, [1, 1, 133], true, 0).unwrap();
    });
}

/// These GPUs deal such sums among more subgroups, and on `dg2` those then share rows.
#[test]
fn wide_heads_are_right_on_intels_gpus() {
    let presets = [Target::arc_a(), Target::dg2(), Target::bmg()];
    on(presets.map(Device::simulator), |device| {
        attention::run::<128>(device, [1, 1, 37], true, 0).unwrap();
    });
}

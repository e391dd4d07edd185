//! The stream's ordering and failures, and modules that the compiler would never make.

mod header;
mod target;

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use rspirv::spirv;

use super::api::*;
use super::bindings::Failure;
use super::memory::STAGING_BYTES;
use super::*;
use crate::backend::Access;
use crate::tests::{best_of, message, skip};
use crate::validation::validating;
use crate::{AsSlice, Device, Error};

fn on_level_zero(test: impl FnOnce(&Device, &LevelZero) -> Result<()>) -> Result<()> {
    let Some(device) = best_of("level-zero") else {
        return Ok(());
    };
    let backend: &dyn Any = device.backend();
    test(&device, backend.downcast_ref().unwrap())
}

/// A kernel that does nothing, or calls a function that nobody defines.
fn words(extension: Option<&str>, import: Option<&str>) -> Vec<u32> {
    let mut b = Builder::new();
    b.set_version(1, 4);
    for capability in [
        spirv::Capability::Addresses,
        spirv::Capability::Kernel,
        spirv::Capability::Linkage,
    ] {
        b.capability(capability);
    }
    if let Some(name) = extension {
        b.extension(name);
    }
    b.memory_model(
        spirv::AddressingModel::Physical64,
        spirv::MemoryModel::OpenCL,
    );
    let void = b.type_void();
    let signature = b.type_function(void, []);
    let import = import.map(|name| {
        let id = b
            .begin_function(void, None, spirv::FunctionControl::NONE, signature)
            .unwrap();
        b.end_function().unwrap();
        let linkage = [Operand::from(name), spirv::LinkageType::Import.into()];
        b.decorate(id, spirv::Decoration::LinkageAttributes, linkage);
        id
    });
    let main = b
        .begin_function(void, None, spirv::FunctionControl::NONE, signature)
        .unwrap();
    b.begin_block(None).unwrap();
    if let Some(id) = import {
        b.function_call(void, None, id, []).unwrap();
    }
    b.ret().unwrap();
    b.end_function().unwrap();
    b.entry_point(spirv::ExecutionModel::Kernel, main, "idle", []);
    b.module().assemble()
}

fn build(backend: &LevelZero, words: &[u32], subgroup_size: Option<u32>) -> Result<Arc<Kernel>> {
    let source = Source {
        name: "idle",
        words,
        entry_point: "idle",
        workgroup: [1; 3],
        subgroup_size,
    };
    // SAFETY: the module is valid.
    unsafe { Kernel::new(backend.stream.context(), &source) }.map(Arc::new)
}

#[test]
fn a_failed_build_shows_the_log() -> Result<()> {
    on_level_zero(|device, backend| {
        let text = message(build(backend, &words(None, Some("defined_nowhere")), None));
        assert!(
            text.starts_with("the driver would not compile `idle`: ")
                && text.contains("defined_nowhere"),
            "{text}"
        );
        build(backend, &words(None, None), None)?;
        device.sync()
    })
}

#[test]
fn what_would_end_the_process_never_reaches_the_driver() -> Result<()> {
    on_level_zero(|_, backend| {
        let text = message(build(
            backend,
            &words(Some("SPV_INTEL_tensor_float32_rounding"), None),
            None,
        ));
        assert!(
            text.starts_with("`idle` needs SPV_INTEL_tensor_float32_rounding, which the driver"),
            "{text}"
        );
        let text = message(build(backend, &words(None, None), Some(128)));
        assert!(
            text.starts_with("`idle` needs subgroups of 128 lanes"),
            "{text}"
        );
        build(backend, &words(Some("SPV_INTEL_subgroups"), None), None).map(drop)
    })
}

#[test]
fn barriers_come_only_between_conflicts() -> Result<()> {
    on_level_zero(|_, backend| {
        let [a, b, c, d] =
            [(); 4].map(|()| Memory::new(&backend.stream, 16, Residence::Device).unwrap());
        let copy = |from, to| {
            backend.copy_bytes(Position::new(from, 0), Position::new(to, 0), 16)?;
            Ok::<_, Error>(backend.stream.state()?.barriers)
        };
        let start = copy(&a, &b)?;
        assert_eq!(copy(&a, &c)?, start, "two reads");
        assert_eq!(copy(&b, &d)?, start + 1, "a read after a write");
        assert_eq!(copy(&a, &b)?, start + 2, "a write after a read");
        assert_eq!(copy(&c, &b)?, start + 3, "two writes");
        assert_eq!(
            copy(&d, &a)?,
            start + 3,
            "conflicts that a barrier has settled"
        );
        Ok(())
    })
}

#[test]
fn dropped_memory_lasts_while_in_use_and_no_longer() -> Result<()> {
    on_level_zero(|device, backend| {
        let stream = &backend.stream;
        let mut latest = Memory::staged(stream, &[7; 4096])?;
        for _ in 0..3000 {
            let next = Memory::zeros(stream, 4096)?;
            backend.copy_bytes(Position::new(&latest, 0), Position::new(&next, 0), 4096)?;
            latest = next;
            assert!(stream.state()?.in_flight.len() <= stream::MOST_BATCHES);
        }
        let latest = Handle::new(latest);
        let mut data = [0; 4096];
        backend.read(&latest, 0, &mut data)?;
        assert_eq!(
            (data, stream.context().released.load(Relaxed)),
            ([7; 4096], 0)
        );

        for _ in 0..12 {
            device.zeros::<u8>(STAGING_BYTES)?;
            device.trim();
            assert!(
                stream.context().released.load(Relaxed) <= memory::MOST_RELEASED + STAGING_BYTES
            );
        }
        Ok(())
    })
}

#[test]
fn a_loop_stops_asking_the_driver_for_memory() -> Result<()> {
    on_level_zero(|device, backend| {
        let trip = || -> Result<()> {
            let mut buffer = device.zeros::<u32>(1000)?;
            assert_eq!(buffer.read()?, [0; 1000]);
            // The next owner must not see this, though it is still in flight.
            buffer.fill(9)
        };
        trip()?;
        backend.stream.context().room.store(0, Relaxed);
        (0..5).try_for_each(|_| trip())?;
        assert_eq!(backend.stream.context().released.load(Relaxed), 0);
        Ok(())
    })
}

#[test]
fn a_full_device_is_an_error_that_passes() -> Result<()> {
    on_level_zero(|device, backend| {
        const MIB: usize = 1 << 20;
        let room = &backend.stream.context().room;
        room.store(3 * MIB as u64, Relaxed);
        let kept = device.upload(&vec![7u8; MIB])?;
        let dropped = device.zeros::<u8>(2 * MIB)?;
        let refused = device.zeros::<u8>(MIB);
        assert!(
            matches!(refused, Err(Error::OutOfMemory { .. })),
            "{refused:?}"
        );

        // A command still holds this buffer, so its memory comes back only after a wait.
        backend.fill(Channel::Main, &dropped.as_slice().binding(Access::Write), 1)?;
        drop(dropped);
        assert_eq!(device.zeros::<u8>(2 * MIB)?.read()?, vec![0; 2 * MIB]);
        assert_eq!(kept.read()?, vec![7; MIB]);
        device.trim();
        assert_eq!(room.load(Relaxed), 2 * MIB as u64);
        Ok(())
    })
}

#[test]
fn a_lost_device_fails_everything_and_hangs_nothing() -> Result<()> {
    on_level_zero(|device, backend| {
        let kernel = build(backend, &words(None, None), None)?;
        let mut buffer = device.zeros::<u8>(1)?;
        let stream = &backend.stream;
        // SAFETY: the kernel has no arguments.
        stream.record([], Some(&kernel), |list| unsafe {
            list.launch(&kernel, [1; 3])
        })?;
        backend.stream.state()?.injected = Some(Failure {
            call: "",
            code: ZE_RESULT_ERROR_DEVICE_LOST,
        });
        let results = [
            device.sync(),
            buffer.read().map(drop),
            buffer.write(&[0]),
            device.zeros::<u8>(1).map(drop),
        ];
        for result in results
            .into_iter()
            .chain([device.time(|| Ok(())).map(drop)])
        {
            assert!(
                matches!(&result, Err(Error::DeviceLost { kernels }) if kernels == &["idle"]),
                "{result:?}"
            );
        }
        Ok(())
    })
}

#[test]
fn a_complaint_of_the_validation_layer_is_an_error() -> Result<()> {
    on_level_zero(|device, backend| {
        if !validating() {
            skip("SPIRL_VALIDATE is not set");
            return Ok(());
        }
        // SAFETY: the layer stops the call.
        let copied = backend.stream.record([], None, |list| unsafe {
            list.copy(std::ptr::null_mut(), std::ptr::null(), 4)
        });
        for result in [copied, device.sync()] {
            assert!(
                message(result).contains("MemoryCopy failed: ZE_RESULT_ERROR_INVALID_NULL_POINTER")
            );
        }
        Ok(())
    })
}

//! The queue's ordering, pacing and failures, seen through a small shader that needs no compiler.

mod allocations;
mod streams;
mod watchdog;

use std::thread;
use std::time::Instant;

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use rspirv::spirv;

use super::*;
use crate::backend::Access;
use crate::faults::Faults;
use crate::queue::Destination;
use crate::tests::{message, skip, vulkan};
use crate::validation::validating;
use crate::{AsSlice, AsSliceMut, Device, Error, ForeignShader, ForeignSlice, Queue};

/// `to[i] = from[i] + 1` on `u32`, with one invocation in each workgroup. The two addresses are the
/// push constants.
fn increment_words() -> Result<Vec<u32>, rspirv::dr::Error> {
    use spirv::{Capability, Decoration, StorageClass};
    let mut b = Builder::new();
    b.set_version(1, 5);
    for capability in [
        Capability::Shader,
        Capability::Int64,
        Capability::PhysicalStorageBufferAddresses,
    ] {
        b.capability(capability);
    }
    b.memory_model(
        spirv::AddressingModel::PhysicalStorageBuffer64,
        spirv::MemoryModel::GLSL450,
    );
    let void = b.type_void();
    let word = b.type_int(32, 0);
    let long = b.type_int(64, 0);
    let triple = b.type_vector(word, 3);
    let pair = b.type_vector(long, 2);
    let block = b.type_struct([pair]);
    b.decorate(block, Decoration::Block, []);
    b.member_decorate(block, 0, Decoration::Offset, [Operand::LiteralBit32(0)]);
    let mut variable = |class, ty| {
        let pointer = b.type_pointer(None, class, ty);
        b.variable(pointer, None, class, None)
    };
    let constants = variable(StorageClass::PushConstant, block);
    let id = variable(StorageClass::Input, triple);
    b.decorate(
        id,
        Decoration::BuiltIn,
        [Operand::BuiltIn(spirv::BuiltIn::GlobalInvocationId)],
    );
    let pointer = b.type_pointer(None, StorageClass::PhysicalStorageBuffer, word);
    let one = b.constant_bit32(word, 1);
    let four = b.constant_bit64(long, 4);

    let signature = b.type_function(void, []);
    let main = b.begin_function(void, None, spirv::FunctionControl::NONE, signature)?;
    b.begin_block(None)?;
    let addresses = b.load(block, None, constants, None, [])?;
    let index = b.load(triple, None, id, None, [])?;
    let index = b.composite_extract(word, None, index, [0])?;
    let index = b.u_convert(long, None, index)?;
    let offset = b.i_mul(long, None, index, four)?;
    let mut element = |slice| {
        let start = b.composite_extract(long, None, addresses, [0, slice])?;
        let address = b.i_add(long, None, start, offset)?;
        b.convert_u_to_ptr(pointer, None, address)
    };
    let from = element(0)?;
    let to = element(1)?;
    let aligned = Some(spirv::MemoryAccess::ALIGNED);
    let value = b.load(word, None, from, aligned, [Operand::LiteralBit32(4)])?;
    let value = b.i_add(word, None, value, one)?;
    b.store(to, value, aligned, [Operand::LiteralBit32(4)])?;
    b.ret()?;
    b.end_function()?;
    b.entry_point(
        spirv::ExecutionModel::GLCompute,
        main,
        "main",
        [constants, id],
    );
    b.execution_mode(main, spirv::ExecutionMode::LocalSize, [1, 1, 1]);
    Ok(b.module().assemble())
}

struct Fixture {
    device: Device,
    shader: ForeignShader,
}

impl Fixture {
    fn new() -> Option<Self> {
        let device = vulkan()?;
        // SAFETY: the module is valid on every usable device.
        let shader =
            unsafe { ForeignShader::load(&device, &increment_words().unwrap(), None) }.unwrap();
        Some(Self { device, shader })
    }

    fn increment(&self, from: &impl AsSlice<u32>, to: &mut impl AsSliceMut<u32>) -> Result<()> {
        let len = from.len().min(to.len());
        let slices = [ForeignSlice::read(from), ForeignSlice::write(to)];
        let addresses = slices.map(|slice| slice.address());
        // SAFETY: there is one invocation for each element that both slices have.
        unsafe {
            self.shader
                .dispatch([len, 1, 1], bytemuck::bytes_of(&addresses), &slices)
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, stream::State> {
        self.device.vulkan().unwrap().stream.state().unwrap()
    }
}

#[test]
fn dependent_launches_run_in_order_with_bounded_backlog() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let mut latest = test.device.upload(&[0, 10, 20])?;
    for _ in 0..3000 {
        let mut next = test.device.zeros(3)?;
        test.increment(&latest, &mut next)?;
        latest = next;
        assert!(test.state().in_flight.len() <= stream::MOST_BATCHES);
    }
    assert_eq!(latest.read()?, [3000, 3010, 3020]);
    assert_eq!(test.state().released_bytes, [0; Residence::COUNT]);
    Ok(())
}

#[test]
fn views_of_one_buffer_have_their_own_addresses() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let mut buffer = test.device.upload(&[1, 2, 3, 0, 0])?;
    assert_eq!(ForeignSlice::read(&buffer).address() % 16, 0);
    let (front, mut back) = buffer.split_at_mut(3)?;
    test.increment(&front.slice(1..)?, &mut back)?;
    assert_eq!(buffer.read()?, [1, 2, 3, 3, 4]);
    Ok(())
}

#[test]
fn barriers_come_only_between_conflicts() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| test.device.zeros::<u32>(1).unwrap());
    let after = |launched: Result<()>| launched.map(|()| test.state().barriers);
    let start = after(test.increment(&a, &mut b))?;
    assert_eq!(after(test.increment(&a, &mut c))?, start, "two reads");
    assert_eq!(
        after(test.increment(&b, &mut d))?,
        start + 1,
        "a read after a write"
    );
    assert_eq!(
        after(test.increment(&a, &mut b))?,
        start + 2,
        "a write after a read"
    );
    assert_eq!(after(test.increment(&c, &mut b))?, start + 3, "two writes");
    assert_eq!(
        after(test.increment(&d, &mut a))?,
        start + 3,
        "conflicts that a barrier has settled"
    );
    assert_eq!(a.read()?, [3]);
    Ok(())
}

#[test]
fn work_starts_while_the_host_does_nothing() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let from = test.device.zeros(60_000)?;
    let mut to = test.device.zeros(60_000)?;
    for _ in 0..20 {
        test.increment(&from, &mut to)?;
    }
    let start = Instant::now();
    while test.state().open.is_some() {
        assert!(
            start.elapsed().as_secs() < 60,
            "a batch was never submitted"
        );
        thread::sleep(Duration::from_millis(1));
    }
    test.device.sync()
}

#[test]
fn a_fault_code_comes_back_once() -> Result<()> {
    let Some(device) = vulkan() else {
        return Ok(());
    };
    let backend = device.vulkan()?;
    let code = device.upload(&[41u32])?;
    let slices = [code.as_slice().binding(Access::Read)];
    device
        .ledger()
        // SAFETY: the one invocation reads `code` and writes the fault record.
        .launch(&slices, Faults::Possible, |record| unsafe {
            let addresses = [code.as_slice().address(), record.unwrap().address];
            let pipeline = backend.pipeline("fault", &increment_words().unwrap(), None)?;
            let invocation = Invocation {
                groups: Groups::Fixed([1; 3]),
                constants: bytemuck::bytes_of(&addresses),
                label: None,
            };
            backend.run(
                Channel::Main,
                &pipeline,
                invocation,
                Size::of([1; 3], addresses),
                &slices,
                record,
            )
        })?;
    assert!(message(code.read()).contains("fault 41"));
    // The next launch gets the same record, which must have been cleared.
    device
        .ledger()
        .launch(&slices, Faults::Possible, |_| Ok(()))?;
    assert_eq!(code.read()?, [41]);
    Ok(())
}

#[test]
fn a_lost_device_fails_everything_and_hangs_nothing() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let from = test.device.zeros(4)?;
    let mut to = test.device.zeros(4)?;
    test.device.sync()?;
    test.state().injected = Some(vk::Result::ERROR_DEVICE_LOST);
    let timed = test.device.time(|| test.increment(&from, &mut to));
    let results = [
        timed.map(drop),
        test.device.sync(),
        to.read().map(drop),
        to.write(&[0; 4]),
        test.increment(&from, &mut to),
    ];
    for result in results
        .into_iter()
        .chain([test.device.zeros::<u8>(1).map(drop)])
    {
        assert!(
            matches!(&result, Err(Error::DeviceLost { kernels }) if kernels == &["foreign shader"]),
            "{result:?}"
        );
    }
    Ok(())
}

#[test]
fn a_failed_submission_stops_every_thread() {
    for code in [
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY,
        vk::Result::ERROR_DEVICE_LOST,
    ] {
        let Some(test) = Fixture::new() else { return };
        let work = |thread: usize| -> Result<()> {
            for round in 0.. {
                if (thread, round) == (0, 50) {
                    test.state().injected = Some(code);
                }
                let from = test.device.upload(&[round])?;
                let mut to = test.device.zeros(1)?;
                test.increment(&from, &mut to)?;
                assert_eq!(to.read()?, [round + 1]);
            }
            Ok(())
        };
        let errors = thread::scope(|scope| {
            [0, 1, 2, 3]
                .map(|i| scope.spawn(move || work(i)))
                .map(|it| message(it.join().unwrap()))
        });
        assert!(
            errors
                .iter()
                .all(|error| error.contains("was lost") || error.contains("OUT_OF_DEVICE_MEMORY")),
            "{errors:?}"
        );
    }
}

#[test]
fn foreign_shaders_are_checked() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let words = increment_words().unwrap();
    let simulator = Device::open("sim")?;
    let mixed = test.increment(&simulator.zeros(1)?, &mut test.device.zeros(1)?);
    assert!(matches!(mixed, Err(Error::WrongDevice { .. })));
    // SAFETY: each call is refused before it reaches a driver.
    unsafe {
        assert!(message(ForeignShader::load(&simulator, &words, None)).contains("foreign SPIR-V"));
        assert!(message(ForeignShader::load(&test.device, &words, Some(3))).contains("3 lanes"));
        assert!(message(test.shader.dispatch([1; 3], &[0; 3], &[])).contains("multiple of 4"));
        assert!(
            message(test.shader.dispatch([1, usize::MAX, 1], &[0; 16], &[])).contains("along y")
        );
        assert!(
            message(
                test.shader
                    .dispatch([1, u32::MAX as usize, 1], &[0; 16], &[])
            )
            .contains("dispatches up to")
        );
    }
    Ok(())
}

#[test]
fn validation_reports_a_missing_barrier_once() -> Result<()> {
    let Some(device) = vulkan() else {
        return Ok(());
    };
    if !validating() {
        skip("SPIRL_VALIDATE is not set");
        return Ok(());
    }
    let stream = &device.vulkan()?.stream;
    let memory = Memory::new(stream, 16, Residence::Device)?;
    // SAFETY: both fills are within the buffer, and write the same bytes.
    stream.record([memory.written()], |device, commands| unsafe {
        device.cmd_fill_buffer(commands, memory.raw, 0, 16, 0);
        device.cmd_fill_buffer(commands, memory.raw, 0, 16, 0);
    })?;
    assert!(message(device.sync()).contains("WRITE-AFTER-WRITE"));
    device.sync()
}

#[test]
fn the_validation_layer_knows_a_label_and_the_name_of_a_kernel() -> Result<()> {
    let Some(device) = vulkan() else {
        return Ok(());
    };
    if !validating() {
        skip("SPIRL_VALIDATE is not set");
        return Ok(());
    }
    let backend = device.vulkan()?;
    let outer = device.labelled("encoder");
    let inner = outer.labelled("layer\u{0}3");
    // The layer complains that the grid is too long.
    let invocation = Invocation {
        groups: Groups::Fixed([0, u32::MAX, 0]),
        constants: &[0; 16],
        label: inner.route().label,
    };
    // SAFETY: the module is valid, and an empty grid touches nothing.
    unsafe {
        let pipeline = backend.pipeline("increment", &increment_words().unwrap(), None)?;
        backend.run(
            Channel::Main,
            &pipeline,
            invocation,
            Size::of([0; 3], []),
            &[],
            None,
        )?;
    }
    let complaint = message(device.sync());
    assert!(complaint.contains(r"in `encoder/layer\03`"), "{complaint}");
    assert!(complaint.contains("of `increment`"), "{complaint}");
    Ok(())
}

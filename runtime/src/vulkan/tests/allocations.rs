//! What is allocated, what is reused, and how long the host waits for its own memory.

use super::*;
use crate::staging::PIECE_BYTES;

#[test]
fn staging_memory_is_bounded() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    // Timing holds the copies back, as a busy device would.
    test.device.time(|| {
        let mut buffer = test.device.uninit(PIECE_BYTES)?;
        let data = vec![1u8; PIECE_BYTES];
        for _ in 0..20 {
            buffer.write(&data)?;
            let held = test.state().released_bytes[Residence::Host as usize];
            assert!((1..=7).contains(&(held / PIECE_BYTES as u64)));
        }
        Ok(())
    })?;
    Ok(())
}

#[test]
fn a_loop_stops_asking_the_driver_for_memory() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let trip = || -> Result<()> {
        let from = test.device.zeros(1 << 20)?;
        let mut to = test.device.zeros(1 << 19)?;
        test.increment(&from, &mut to.slice_mut(1..3)?)?;
        assert_eq!(to.slice(..4)?.read()?, [0, 1, 1, 0]);
        // The next owner must not see this, though it is still in flight.
        to.fill(9)
    };
    trip()?;
    let context = test.device.vulkan()?.stream.context();
    *crate::lock(&context.injected) = Some(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
    (0..5).try_for_each(|_| trip())?;
    test.device.trim();
    assert!(matches!(trip(), Err(Error::OutOfMemory { .. })));
    Ok(())
}

#[test]
fn a_mapping_does_not_wait_for_later_work() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let from = test.device.upload(&[4])?;
    let mut to = test.device.zeros(1)?;
    let mut pinned = test.device.pinned(1)?;
    test.increment(&from, &mut to)?;
    pinned.copy_from(&to)?;
    // Timing holds a batch back until something waits for it.
    test.device.time(|| {
        to.fill(0)?;
        assert_eq!(*pinned.map()?, [5]);
        assert!(test.state().open.as_ref().is_some_and(|it| it.len == 1));
        Ok(())
    })?;
    Ok(())
}

#[test]
fn no_memory_for_a_buffer_is_an_error_that_passes() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let from = test.device.upload(&[1])?;
    let mut to = test.device.zeros(1)?;
    let inject =
        |code| *crate::lock(&test.device.vulkan().unwrap().stream.context().injected) = code;
    for code in [
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY,
        vk::Result::ERROR_OUT_OF_HOST_MEMORY,
    ] {
        test.increment(&from, &mut to)?;
        inject(Some(code));
        test.device.trim();
        let results = [
            test.device.zeros::<u8>(1).map(drop),
            to.write(&[9]),
            to.read().map(drop),
        ];
        assert!(
            results
                .iter()
                .all(|result| matches!(result, Err(Error::OutOfMemory { .. }))),
            "{results:?}"
        );
        inject(None);
        assert_eq!(to.read()?, [2]);
    }
    Ok(())
}

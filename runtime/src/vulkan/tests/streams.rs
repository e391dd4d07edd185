//! Which streams wait for which, and what becomes of the buffers that they hold.

use super::*;

/// The batches that a channel has submitted.
fn submitted(device: &Device, channel: Channel) -> u64 {
    let stream = device.vulkan().unwrap().channels.stream(channel).unwrap();
    stream.state().unwrap().submitted()
}

#[test]
fn a_stream_follows_another_only_for_a_buffer_that_one_of_them_writes() -> Result<()> {
    let Some(device) = vulkan() else {
        return Ok(());
    };
    let [first, second] = [device.stream(), device.stream()];
    let shared = device.upload(&[7])?;
    let [mut a, mut b] = [device.uninit::<u32>(1)?, device.uninit(1)?];
    let followed = || {
        let stream = device.vulkan()?.channels.stream(Channel::Side(1))?;
        Ok::<_, Error>(stream.state()?.followed[Channel::Side(0).index()])
    };
    first.copy(&shared, &mut a)?;
    second.copy(&shared, &mut b)?;
    assert_eq!(followed()?, 0, "two reads");
    second.copy(&a, &mut b)?;
    assert_eq!(followed()?, 1, "a read after a write");
    first.copy(&b, &mut a)?;
    second.fill(&mut b, 0)?;
    assert_eq!(followed()?, 2, "a write after a read");
    assert_eq!(a.read()?, [7]);
    device.sync()
}

#[test]
fn only_a_stream_puts_its_pinned_copies_on_the_copy_engines() -> Result<()> {
    let Some(device) = vulkan() else {
        return Ok(());
    };
    let stream = device.stream();
    let mut pinned = device.pinned::<u32>(1)?;
    let mut x = device.uninit(1)?;
    let copies = || [Channel::Upload, Channel::Download].map(|it| submitted(&device, it));
    x.copy_from(&pinned)?;
    pinned.copy_from(&x)?;
    assert_eq!(copies(), [0, 0]);
    stream.copy(&pinned, &mut x)?;
    assert_eq!(copies(), [1, 0]);
    stream.copy(&x, &mut pinned)?;
    assert_eq!(copies(), [1, 1]);
    device.time(|| stream.copy(&x, &mut pinned))?;
    assert_eq!(copies(), [1, 1], "a timer must see the copy");
    Ok(())
}

#[test]
fn a_buffer_that_is_dropped_on_a_stream_lasts_until_that_has_done() -> Result<()> {
    let Some(test) = Fixture::new() else {
        return Ok(());
    };
    let stream = test.device.stream();
    drop(stream.zeros::<u32>(1)?);
    drop(stream);
    assert!(test.state().sweep_orphans() > 0);
    test.device.sync()?;
    assert_eq!(test.state().sweep_orphans(), 0);
    Ok(())
}

#[test]
fn the_failure_of_a_stream_reaches_all_that_depends_on_it() -> Result<()> {
    let Some(device) = vulkan() else {
        return Ok(());
    };
    let mut x = device.uninit::<u32>(1)?;
    let side = device.vulkan()?.channels.stream(Channel::Side(0))?;
    side.state()?.injected = Some(vk::Result::ERROR_DEVICE_LOST);
    for outcome in [
        device.stream().fill(&mut x, 1),
        x.read().map(drop),
        device.sync(),
    ] {
        assert!(
            matches!(outcome, Err(Error::DeviceLost { .. })),
            "{outcome:?}"
        );
    }
    Ok(())
}

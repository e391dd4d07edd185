//! A launch that the host has no room for is an error.

use std::process::Command;

use spirl::{Error, prelude::*, simulator::Options};

const CHILD: &str = "SPIRL_TEST_CHILD";

/// The elements in one of the pages by which the simulator copies what a launch writes.
const PAGE: usize = 256;

#[kernel(workgroup = 64)]
fn touch_pages(y: &mut [u32]) {
    y[global_id().x * PAGE] += 1;
}

/// Runs again in a child whose address space is capped.
#[test]
fn running_out_of_memory_is_an_error_that_passes() {
    if std::env::var_os(CHILD).is_none() {
        let thread = std::thread::current();
        let output = Command::new("sh")
            .args(["-c", r#"ulimit -v 4000000 && exec "$@""#, "sh"])
            .arg(std::env::current_exe().unwrap())
            .args([thread.name().unwrap(), "--exact"])
            .env(CHILD, "1")
            .output()
            .unwrap();
        let has_passed = String::from_utf8_lossy(&output.stdout).contains("1 passed");
        assert!(has_passed, "{output:?}");
        return;
    }
    let device = Device::simulator(Options::from(Target::simulator()).threads(2));
    let pages = 1 << 18;
    let mut y = device.zeros::<u32>(pages * PAGE).unwrap();
    let touch = |y: &mut Buffer<u32>, pages| touch_pages::launch(&device, Grid::threads(pages), y);
    // This compiles the kernel, which takes a thread with a large stack.
    touch(&mut y, 64).unwrap();
    // Untouched buffers take all of the address space but 300 MiB, and none of the host's memory.
    let mut ballast: Vec<_> = std::iter::from_fn(|| device.zeros::<u8>(100 << 20).ok()).collect();
    ballast.truncate(ballast.len() - 3);

    let refused = touch(&mut y, pages);
    assert!(
        matches!(refused, Err(Error::OutOfMemory { .. })),
        "{refused:?}"
    );
    drop(ballast);
    touch(&mut y, 64).unwrap();
    assert_eq!(y.slice(..2).unwrap().read().unwrap(), [2, 0]);
}

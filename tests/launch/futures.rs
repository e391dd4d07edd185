//! Reads and waits as futures.

use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Wake};
use std::thread;

use spirl::{Error, Result, prelude::*};
use spirl_test_support::*;

#[kernel(workgroup = 1)]
fn halve(x: &mut [u32]) {
    let i = global_id().x;
    assert!(x[i] % 2 == 0, "odd");
    x[i] /= 2;
}

fn on_each(test: impl Fn(&Device) -> Result<()>) {
    on_every_device(|device| test(device).unwrap());
}

fn is_odd<T>(outcome: Result<T>) -> bool {
    matches!(outcome, Err(Error::Fault(fault)) if fault.to_string().contains("odd"))
}

#[test]
fn a_future_gives_what_the_buffer_held_when_it_was_made() {
    on_each(|device| {
        let mut x = device.upload(&[0, 1 << 20])?;
        let mut futures = Vec::new();
        for _ in 0..20 {
            halve::launch(device, Grid::threads(2), &mut x)?;
            futures.push(x.slice(1..)?.read_async());
        }
        let empty = x.slice(..0)?.read_async();
        drop(x);
        // Every other one is dropped in flight, and the rest end out of order.
        for (shift, future) in futures.into_iter().rev().enumerate().step_by(2) {
            assert_eq!(block_on(future)?, [1 << shift]);
        }
        assert!(block_on(empty)?.is_empty());
        block_on(device.sync_async())
    });
}

#[test]
fn a_future_has_the_faults_of_its_maker_and_of_its_data_on_any_thread() {
    fn elsewhere<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
        thread::spawn(|| block_on(future)).join().unwrap()
    }
    on_each(|device| {
        let mut x = device.upload(&[3])?;
        let before = x.read_async();
        halve::launch(device, Grid::threads(1), &mut x)?;
        let after = x.read_async();
        assert!(is_odd(elsewhere(device.sync_async())));
        x.write(&[5])?;
        let mended = x.read_async();
        device.sync()?;
        assert_eq!(elsewhere(before)?, [3]);
        assert!(is_odd(elsewhere(after)));
        assert_eq!(elsewhere(mended)?, [5]);

        halve::launch(device, Grid::threads(1), &mut x)?;
        drop((x.read_async(), device.sync_async()));
        assert!(is_odd(device.sync()), "a dropped future lost a fault");
        Ok(())
    });
}

/// A task that is polled from inside `wake`, on whichever thread calls that.
struct Eager(Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>);

impl Wake for Eager {
    fn wake(self: Arc<Self>) {
        let waker = self.clone().into();
        let context = &mut Context::from_waker(&waker);
        let mut task = self.0.lock().unwrap();
        task.take_if(|future| future.as_mut().poll(context).is_ready());
    }
}

#[test]
fn a_future_outlives_its_device_even_on_an_executor_with_no_thread() -> Result<()> {
    for device in devices() {
        // This keeps the driver's device, so that the test's end does not race with its own.
        let own = device.retarget(|target| target);
        let mut x = own.upload(&[2; 1000])?;
        halve::launch(&own, Grid::threads(1000), &mut x)?;
        let future = x.read_async();
        drop((x, own));
        let (sender, receiver) = mpsc::channel();
        let task = async move { sender.send(future.await).unwrap() };
        Arc::new(Eager(Mutex::new(Some(Box::pin(task))))).wake();
        assert_eq!(receiver.recv().unwrap()?, [1; 1000]);
    }
    Ok(())
}

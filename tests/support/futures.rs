//! The least that an executor can be.

use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::task::{Context, Poll, Wake};
use std::time::Duration;

struct Alarm(Sender<()>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}

/// Runs a future on this thread, and polls it again only when it has been woken.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (alarm, rung) = channel();
    let waker = Arc::new(Alarm(alarm)).into();
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let woken = rung.recv_timeout(Duration::from_secs(300));
        woken.expect("the future was never woken");
    }
}

//! Threads that do the host's copying for one large transfer.
//!
//! They never call a driver, since NVIDIA's can deadlock when a thread that has used it ends. So a
//! job, which holds the driver's memory, always goes back to its giver to be dropped.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

/// Less than this is not worth starting a thread for.
const BYTES_PER_THREAD: usize = 16 << 20;

/// So many cores keep up with the fastest bus.
const MOST_THREADS: usize = 8;

/// A thread has one job to do and one to follow.
const JOBS_PER_THREAD: usize = 2;

pub trait Job: Send {
    fn run(&mut self);
}

/// Does jobs, and gives them back in the order in which they came.
pub struct Crew<'a, J> {
    /// With none, the caller does each job as it gives it.
    members: &'a [Member<J>],
    /// The jobs that the caller has done itself.
    done: VecDeque<J>,
    given: usize,
    taken: usize,
}

struct Member<J> {
    jobs: Sender<J>,
    done: Receiver<J>,
}

/// The number of threads that suits a transfer.
pub fn size_for(bytes: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let threads = match bytes / BYTES_PER_THREAD {
        0 | 1 => 0,
        wanted => wanted.min(MOST_THREADS).min(*CORES / 2),
    };
    // One thread would copy no faster than the caller.
    if threads > 1 { threads } else { 0 }
}

impl<J: Job> Crew<'_, J> {
    /// Lends `work` a crew of so many threads, or of as many as will start.
    pub fn gather<R>(threads: usize, work: impl FnOnce(&mut Crew<'_, J>) -> R) -> R {
        thread::scope(|scope| {
            let hire = |_| {
                let (jobs, inbox) = channel::<J>();
                let (outbox, done) = channel();
                let serve = move || {
                    for mut job in inbox {
                        job.run();
                        _ = outbox.send(job);
                    }
                };
                let builder = thread::Builder::new().name("spirl copy".into());
                builder.spawn_scoped(scope, serve).ok()?;
                Some(Member { jobs, done })
            };
            let members: Vec<_> = (0..threads).map_while(hire).collect();
            let mut crew = Crew {
                members: &members,
                done: VecDeque::new(),
                given: 0,
                taken: 0,
            };
            let outcome = work(&mut crew);
            // After an error, some may still be out.
            while crew.take().is_some() {}
            outcome
        })
    }

    /// The member that has the job of this number.
    fn member(&self, number: usize) -> Option<&Member<J>> {
        Some(&self.members[number.checked_rem(self.members.len())?])
    }

    pub fn give(&mut self, mut job: J) {
        match self.member(self.given) {
            Some(member) => _ = member.jobs.send(job),
            None => {
                job.run();
                self.done.push_back(job);
            }
        }
        self.given += 1;
    }

    /// Waits for the oldest job, if any is out.
    pub fn take(&mut self) -> Option<J> {
        if self.taken == self.given {
            return None;
        }
        let job = match self.member(self.taken) {
            Some(member) => member.done.recv().ok(),
            None => self.done.pop_front(),
        };
        self.taken += 1;
        job
    }

    /// Takes the oldest job, if the crew has no room for another.
    pub fn make_room(&mut self) -> Option<J> {
        let is_full = self.given - self.taken >= JOBS_PER_THREAD * self.members.len();
        if is_full { self.take() } else { None }
    }
}

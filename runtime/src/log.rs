//! Reads what kernels have printed, and formats it. [`layout`] describes the buffer.
//!
//! A device has one log, which holds the output for one destination at a time. It is emptied before
//! a launch that prints for another.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use spirl_codegen::log as layout;
use spirl_trace::print::Print;

use crate::backend::{Access, Allocated, Backend, Binding, Fill, Handle};
use crate::{Result, lock};

const WORDS: usize = (layout::HEADER + layout::CAPACITY) as usize;
const BYTES: usize = WORDS * size_of::<u32>();

/// One device's log. A device whose kernels never print has no buffer for it, and its waits never
/// take the lock.
#[derive(Default)]
pub(crate) struct Log {
    /// Held while a kernel that prints is dispatched, so that none comes between reading the log
    /// and clearing it.
    contents: Mutex<Contents>,
    is_used: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Contents {
    buffer: Option<Allocated>,
    /// A record's id is an index plus 1.
    prints: Vec<&'static Print>,
    /// Where the output in the buffer is to go. `None` if nothing has been dispatched since it was
    /// emptied.
    destination: Option<Destination>,
    /// What has been read from the buffer and not yet formatted, oldest first.
    pages: Vec<Page>,
    /// Those in progress, oldest first.
    captures: Vec<Capture>,
    captures_started: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Terminal,
    /// The capture with this number, or the terminal once that has ended.
    Capture(u64),
}

/// A call of `Device::capture` that is in progress.
struct Capture {
    destination: Destination,
    thread: ThreadId,
    text: String,
}

/// What the buffer held when it was emptied.
struct Page {
    destination: Destination,
    records: Vec<u32>,
    /// The number of prints that did not fit.
    dropped: u64,
}

/// The arguments that a kernel which prints takes after its own.
pub(crate) struct LogArguments {
    memory: Handle,
    /// The buffer's address and length, and the id of the kernel's first print.
    pub words: [u64; 3],
}

impl LogArguments {
    pub fn binding(&self) -> Binding<'_> {
        Binding {
            memory: &self.memory,
            start: 0,
            bytes: BYTES,
            access: Access::Write,
        }
    }
}

impl Contents {
    /// Waits for the device, and moves what is in the buffer to a page.
    fn drain(&mut self, backend: &dyn Backend) -> Result<()> {
        let Some(destination) = self.destination else {
            return Ok(());
        };
        let Some(Allocated { memory, .. }) = &self.buffer else {
            return Ok(());
        };
        let mut header = [0u32; layout::HEADER as usize];
        backend.read(memory, 0, bytemuck::cast_slice_mut(&mut header))?;
        let used = header[layout::CURSOR as usize].min(layout::CAPACITY);
        let mut records = vec![0u32; used as usize];
        backend.read(
            memory,
            size_of_val(&header),
            bytemuck::cast_slice_mut(&mut records),
        )?;
        backend.write(memory, 0, &[0; 4 * layout::HEADER as usize])?;
        self.pages.push(Page {
            destination,
            records,
            dropped: join(&header[layout::DROPPED as usize..]),
        });
        self.destination = None;
        Ok(())
    }
}

impl Log {
    /// Adds the prints of one module.
    pub fn register(
        &self,
        backend: &dyn Backend,
        prints: &[&'static Print],
    ) -> Result<Option<LogArguments>> {
        if prints.is_empty() {
            return Ok(None);
        }
        let mut contents = lock(&self.contents);
        let buffer = match contents.buffer.clone() {
            Some(buffer) => buffer,
            None => backend.allocate(BYTES, Fill::Zeros)?,
        };
        // The instances of a kernel share their entries, so that the list does not grow with each.
        let is_same = |run: &[&Print]| run.iter().zip(prints).all(|(&a, &b)| std::ptr::eq(a, b));
        let known = contents.prints.windows(prints.len()).position(is_same);
        let first_id = known.unwrap_or(contents.prints.len()) as u64 + 1;
        let words = [buffer.address, WORDS as u64, first_id];
        let memory = buffer.memory.clone();
        contents.buffer = Some(buffer);
        if known.is_none() {
            contents.prints.extend(prints);
        }
        self.is_used.store(true, SeqCst);
        Ok(Some(LogArguments { memory, words }))
    }

    /// Announces a dispatch that prints, which must be made before the guard drops.
    pub fn announce(&self, backend: &dyn Backend) -> Result<MutexGuard<'_, Contents>> {
        let mut contents = lock(&self.contents);
        let thread = thread::current().id();
        let innermost = contents
            .captures
            .iter()
            .rfind(|capture| capture.thread == thread);
        let destination =
            Some(innermost.map_or(Destination::Terminal, |capture| capture.destination));
        if contents.destination != destination {
            contents.drain(backend)?;
            contents.destination = destination;
        }
        Ok(contents)
    }

    /// Empties the log, and delivers all that has been printed, except what another thread's
    /// capture is waiting for.
    pub fn flush(&self, backend: &dyn Backend) -> Result<()> {
        if !self.is_used.load(SeqCst) {
            return Ok(());
        }
        let mut contents = lock(&self.contents);
        contents.drain(backend)?;
        let Contents {
            pages,
            captures,
            prints,
            ..
        } = &mut *contents;
        let is_ours = |page: &mut Page| {
            let capture = captures
                .iter()
                .find(|capture| capture.destination == page.destination);
            capture.is_none_or(|capture| capture.thread == thread::current().id())
        };
        let pages: Vec<Page> = pages.extract_if(.., is_ours).collect();
        if pages.is_empty() {
            return Ok(());
        }
        // The user's `Display` runs next, and may use the device.
        let prints = prints.clone();
        drop(contents);
        for page in &pages {
            self.deliver(page, &prints);
        }
        Ok(())
    }

    fn deliver(&self, page: &Page, prints: &[&'static Print]) {
        let text = render(&page.records, prints);
        let notice = overflow_notice(page.dropped, &text);
        let mut contents = lock(&self.contents);
        let mut captures = contents.captures.iter_mut();
        match captures.find(|capture| capture.destination == page.destination) {
            Some(capture) => capture.text.extend([text, notice]),
            None => {
                print!("{text}");
                eprint!("{notice}");
            }
        }
    }

    /// Sends the output of this thread's launches to `output` while `work` runs, even if that
    /// panics.
    pub fn capture<R>(&self, output: &mut String, work: impl FnOnce() -> R) -> R {
        struct Guard<'a> {
            log: &'a Log,
            destination: Destination,
            output: &'a mut String,
        }

        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                let captures = &mut lock(&self.log.contents).captures;
                let ended =
                    captures.extract_if(.., |capture| capture.destination == self.destination);
                self.output.extend(ended.map(|capture| capture.text));
            }
        }

        let mut contents = lock(&self.contents);
        let destination = Destination::Capture(contents.captures_started);
        contents.captures_started += 1;
        contents.captures.push(Capture {
            destination,
            thread: thread::current().id(),
            text: String::new(),
        });
        drop(contents);
        let _guard = Guard {
            log: self,
            destination,
            output,
        };
        work()
    }
}

/// What follows `text` if some prints did not fit, on a line of its own.
fn overflow_notice(dropped: u64, text: &str) -> String {
    if dropped == 0 {
        return String::new();
    }
    let is_at_line_start = text.is_empty() || text.ends_with('\n');
    let line_break = if is_at_line_start { "" } else { "\n" };
    format!(
        "{line_break}[spirl: {dropped} more prints did not fit in the log; print less, or `sync` \
         more often]\n"
    )
}

/// The 64-bit number in the first two words, low half first.
fn join(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}

/// Formats one whole record. `None` if a kernel has overwritten it.
fn format_record(record: &[u32], print: &Print) -> Option<String> {
    let arguments = record.get(layout::RECORD_HEADER as usize..)?;
    let scalars: Vec<_> = arguments.chunks_exact(2).map(join).collect();
    (print.format)(&mut scalars.as_slice())
}

/// Formats the records. A line that an invocation builds from several is held back until it ends.
fn render(mut records: &[u32], prints: &[&'static Print]) -> String {
    let mut output = String::new();
    let mut unfinished = BTreeMap::<_, String>::new();
    while let &[id @ 1..=u32::MAX, size, x, y, z, invocation, ..] = records {
        let record = records.split_off(..size as usize);
        let print = prints.get(id as usize - 1);
        let text = record
            .zip(print)
            .and_then(|(record, print)| format_record(record, print));
        let Some(text) = text else {
            return output + "[spirl: the rest of the log was overwritten]\n";
        };
        let key = [z, y, x, invocation];
        let mut line = unfinished.remove(&key).unwrap_or_default() + &text;
        let finished = line.rfind('\n').map_or(0, |end| end + 1);
        output.extend(line.drain(..finished));
        if !line.is_empty() {
            unfinished.insert(key, line);
        }
    }
    output.extend(unfinished.into_values());
    output
}

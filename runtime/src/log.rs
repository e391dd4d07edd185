//! Reads what kernels have printed, and formats it. [`layout`] describes the buffer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};

use spirl_codegen::log as layout;
use spirl_trace::print::Print;

use crate::backend::{Backend, Binding, Handle};
use crate::{Result, lock};

const WORDS: usize = (layout::HEADER + layout::CAPACITY) as usize;

/// One device's log. A device whose kernels never print has no buffer for it, and never takes its locks.
#[derive(Default)]
pub(crate) struct Log {
    /// Held while a kernel that prints is dispatched, so that none comes between reading the log and clearing it.
    contents: Mutex<Contents>,
    /// Whether such a kernel has been dispatched since the log was read.
    is_dirty: AtomicBool,
    /// The text of each capture in progress. The last gets the output.
    captures: Mutex<Vec<String>>,
}

#[derive(Default)]
pub(crate) struct Contents {
    buffer: Option<(Handle, u64)>,
    /// A record's id is an index plus 1.
    prints: Vec<&'static Print>,
}

/// The arguments that a kernel which prints takes after its own.
pub(crate) struct LogArguments {
    memory: Handle,
    pub words: [u64; 3],
}

impl LogArguments {
    pub fn binding(&self) -> Binding<'_> {
        Binding { memory: &self.memory, start: 0, bytes: WORDS * 4, writable: true }
    }
}

impl Log {
    /// Adds the prints of one module.
    pub fn register(&self, backend: &dyn Backend, prints: &[&'static Print]) -> Result<Option<LogArguments>> {
        if prints.is_empty() {
            return Ok(None);
        }
        let mut contents = lock(&self.contents);
        let (memory, address) = contents.buffer.clone().map_or_else(|| backend.allocate(WORDS * 4, true), Ok)?;
        let words = [address, WORDS as u64, contents.prints.len() as u64 + 1];
        contents.buffer = Some((memory.clone(), address));
        contents.prints.extend(prints);
        Ok(Some(LogArguments { memory, words }))
    }

    /// Announces a dispatch that prints, which must be made before the guard drops.
    pub fn expect(&self) -> MutexGuard<'_, Contents> {
        let contents = lock(&self.contents);
        self.is_dirty.store(true, SeqCst);
        contents
    }

    /// Prints what is in the log, and empties it.
    pub fn flush(&self, backend: &dyn Backend) -> Result<()> {
        if !self.is_dirty.load(SeqCst) {
            return Ok(());
        }
        let contents = lock(&self.contents);
        let Some((memory, _)) = &contents.buffer else { return Ok(()) };
        let mut header = [0u32; layout::HEADER as usize];
        backend.read(memory, 0, bytemuck::cast_slice_mut(&mut header))?;
        let mut records = vec![0u32; header[layout::CURSOR as usize].min(layout::CAPACITY) as usize];
        backend.read(memory, size_of_val(&header), bytemuck::cast_slice_mut(&mut records))?;
        backend.write(memory, 0, &[0; 4 * layout::HEADER as usize])?;
        self.is_dirty.store(false, SeqCst);
        // The user's `Display` runs next, and may use the device.
        let prints = contents.prints.clone();
        drop(contents);

        let text = render(&records, &prints);
        let notice = match join(&header[layout::DROPPED as usize..]) {
            0 => String::new(),
            dropped => format!(
                "{}[spirl: {dropped} more prints did not fit in the log; print less, or `sync` more often]\n",
                if text.ends_with('\n') || text.is_empty() { "" } else { "\n" }
            ),
        };
        match lock(&self.captures).last_mut() {
            Some(captured) => captured.extend([text, notice]),
            None => {
                print!("{text}");
                eprint!("{notice}");
            }
        }
        Ok(())
    }

    /// Sends the output to `output` while `work` runs, even if that panics.
    pub fn capture<R>(&self, output: &mut String, work: impl FnOnce() -> R) -> R {
        struct Capture<'a>(&'a Log, &'a mut String);

        impl Drop for Capture<'_> {
            fn drop(&mut self) {
                self.1.extend(lock(&self.0.captures).pop());
            }
        }

        lock(&self.captures).push(String::new());
        let _capture = Capture(self, output);
        work()
    }
}

fn join(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}

/// Formats the records. A line that an invocation builds from several is held back until it ends.
fn render(mut records: &[u32], prints: &[&'static Print]) -> String {
    let (mut output, mut unfinished) = (String::new(), BTreeMap::<_, String>::new());
    while let &[id @ 1..=u32::MAX, size, x, y, z, invocation, ..] = records {
        let record = records.split_off(..size as usize).and_then(|record| record.get(layout::RECORD_HEADER as usize..));
        let text = record.zip(prints.get(id as usize - 1)).and_then(|(record, print)| {
            let scalars: Vec<_> = record.chunks_exact(2).map(join).collect();
            (print.format)(&mut scalars.as_slice())
        });
        let Some(text) = text else {
            return output + "[spirl: the rest of the log was overwritten]\n";
        };
        let key = [z, y, x, invocation];
        let mut line = unfinished.remove(&key).unwrap_or_default() + &text;
        output.extend(line.drain(..line.rfind('\n').map_or(0, |end| end + 1)));
        if !line.is_empty() {
            unfinished.insert(key, line);
        }
    }
    output.extend(unfinished.into_values());
    output
}

//! Fills and copies, which run at once or are recorded, and which faults follow.
//!
//! A back end can copy bytes, and repeat a 32-bit word. A fill that is not just that starts from a
//! small buffer of the value, its *seed*:
//!
//! | The value | Commands |
//! |---|---|
//! | Repeats every 4 bytes | Repeat the word. Copy up to 3 bytes at each end from the seed |
//! | Any other | Copy the seed to the start. Then copy what has been filled to just after itself |

use crate::backend::{Access, Backend, Binding, Channel, Fill};
use crate::queue::Route;
use crate::timeline::Activity;
use crate::{AsSlice, Buffer, BufferElement, Device, Error, Result, Slice};

const WORD: usize = size_of::<u32>();

/// The most bytes in a seed, unless one value has more.
const SEED_BYTES: usize = 64 << 10;

/// A copy between devices goes through the host in pieces of this size.
const RELAY_BYTES: usize = 8 << 20;

/// What one command does to its slices.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    /// Repeats a word over the one slice, as [`Backend::fill`] does.
    Fill(u32),
    /// Copies the first slice to the second, as [`Backend::copy`] does.
    Copy,
}

impl Operation {
    pub fn run(
        self,
        backend: &dyn Backend,
        channel: Channel,
        slices: &[Binding<'_>],
    ) -> Result<()> {
        match self {
            Self::Fill(word) => backend.fill(channel, &slices[0], word),
            Self::Copy => backend.copy(channel, &slices[0], &slices[1]),
        }
    }
}

pub(crate) struct Command<'a> {
    pub operation: Operation,
    pub slices: Vec<Binding<'a>>,
}

impl<'a> Command<'a> {
    pub fn fill(to: Binding<'a>, word: u32) -> Self {
        Self {
            operation: Operation::Fill(word),
            slices: vec![to],
        }
    }

    fn copy(mut from: Binding<'a>, to: Binding<'a>) -> Self {
        from.access = Access::Read;
        Self {
            operation: Operation::Copy,
            slices: vec![from, to],
        }
    }
}

/// Commands that together replace all of a range.
pub(crate) struct Transfer<'a> {
    /// What `Recording::time_each` calls it.
    pub name: &'static str,
    pub commands: &'a [Command<'a>],
    /// The user's data that it reads, whose faults it passes on.
    pub from: Option<Binding<'a>>,
    pub to: Binding<'a>,
}

impl Transfer<'_> {
    fn start(&self, route: Route<'_>) -> Result<()> {
        let device = route.device;
        let describe = || Activity::transfer(self.name, route.label, self.to.bytes);
        let activity = device.has_timeline().then(describe);
        if let Some(recorder) = route.recorder {
            recorder.transfer(self, activity);
            return Ok(());
        }
        let run_one = |it: &Command<'_>| {
            it.operation
                .run(device.backend(), route.channel, &it.slices)
        };
        let run_all = || self.commands.iter().try_for_each(run_one);
        let run = || device.on_device(route.channel, activity.as_ref(), run_all);
        match self.from {
            Some(from) => device.ledger().copy(from, self.to, run),
            None => device.ledger().mend(&self.to, run),
        }
    }
}

/// Implements `Queue::zeros`.
pub(crate) fn zeros<T: BufferElement>(route: Route<'_>, len: usize) -> Result<Buffer<T>> {
    let device = route.device;
    // A recording clears the buffer on every replay. It is cleared now too, unless the device is
    // lent and cannot do that.
    let is_recorded = route.recorder.is_some();
    let has_own_fill = is_recorded || route.channel != Channel::Main || device.has_timeline();
    let fill = if !has_own_fill || (is_recorded && device.backend().has_queue()) {
        Fill::Zeros
    } else {
        Fill::Unspecified
    };
    let buffer = Buffer::new(device, len, fill)?;
    if has_own_fill {
        let whole = buffer.as_slice().binding(Access::Write);
        let transfer = Transfer {
            name: "zeros",
            commands: &[Command::fill(whole, 0)],
            from: None,
            to: whole,
        };
        transfer.start(route)?;
    }
    Ok(buffer)
}

/// Checks that `device` can do the transfer `name` to a buffer of `owner`.
fn check_destination(name: &'static str, device: &Device, owner: &Device) -> Result<()> {
    if !owner.is(device) {
        return Err(Error::WrongDevice { kernel: name });
    }
    if !device.backend().has_queue() {
        return Err(Error::InvalidArgument(format!(
            "spirl cannot {name} on a lent device, whose buffers may not allow transfers; record \
             the application's own command, or a kernel"
        )));
    }
    Ok(())
}

/// Repeats `value`, which is the bytes of one element.
pub(crate) fn fill<T>(route: Route<'_>, to: Slice<'_, T>, value: &[u8]) -> Result<()> {
    let name = "fill";
    check_destination(name, route.device, to.device())?;
    let to = to.binding(Access::Write);
    if to.bytes == 0 {
        return Ok(());
    }
    let is_word = (0..value.len()).all(|at| value[at] == value[(at + WORD) % value.len()]);
    let seed_bytes = if !is_word {
        to.bytes
            .min((SEED_BYTES / value.len()).max(1) * value.len())
    } else if to.start.is_multiple_of(WORD) && to.bytes.is_multiple_of(WORD) {
        0
    } else {
        2 * WORD
    };
    let contents: Vec<u8> = value.iter().copied().cycle().take(seed_bytes).collect();
    let upload = || route.device.backend().upload(&contents);
    let seed = (seed_bytes > 0).then(upload).transpose()?;
    let seed = seed.as_ref().map(|seed| Binding {
        memory: &seed.memory,
        start: 0,
        bytes: seed_bytes,
        access: Access::Read,
    });
    let commands = match seed {
        Some(seed) if !is_word => fill_by_doubling(to, seed),
        _ => fill_by_words(to, value, seed),
    };
    let transfer = Transfer {
        name,
        commands: &commands,
        from: None,
        to,
    };
    transfer.start(route)
}

/// `value` repeats every word. There is a seed of two words, unless `to` is whole words.
fn fill_by_words<'a>(to: Binding<'a>, value: &[u8], seed: Option<Binding<'a>>) -> Vec<Command<'a>> {
    let first = (to.start.next_multiple_of(WORD) - to.start).min(to.bytes);
    let last = first + (to.bytes - first) / WORD * WORD;
    let mut commands = Vec::new();
    if first < last {
        let word = std::array::from_fn(|at| value[(first + at) % value.len()]);
        commands.push(Command::fill(
            to.part(first..last),
            u32::from_ne_bytes(word),
        ));
    }
    for edge in [0..first, last..to.bytes] {
        if let Some(seed) = seed.filter(|_| !edge.is_empty()) {
            let phase = edge.start % WORD;
            let from = seed.part(phase..phase + edge.len());
            commands.push(Command::copy(from, to.part(edge)));
        }
    }
    commands
}

/// The seed is whole values, and no longer than `to`.
fn fill_by_doubling<'a>(to: Binding<'a>, seed: Binding<'a>) -> Vec<Command<'a>> {
    let mut commands = vec![Command::copy(seed, to.part(0..seed.bytes))];
    let mut filled = seed.bytes;
    while filled < to.bytes {
        let more = filled.min(to.bytes - filled);
        commands.push(Command::copy(
            to.part(0..more),
            to.part(filled..filled + more),
        ));
        filled += more;
    }
    commands
}

/// The caller holds the only way to write `to`, so the two do not overlap.
pub(crate) fn copy<T>(route: Route<'_>, from: Slice<'_, T>, to: Slice<'_, T>) -> Result<()> {
    let name = "copy";
    let device = route.device;
    check_destination(name, device, to.device())?;
    if from.count() != to.count() {
        return Err(Error::InvalidArgument(format!(
            "cannot copy {} elements over {}: the lengths must match (`slice` and `slice_mut` \
             select a part)",
            from.count(),
            to.count()
        )));
    }
    let source = from.device();
    let from = from.binding(Access::Read);
    let to = to.binding(Access::Write);
    if !source.is(device) {
        if route.recorder.is_some() {
            return Err(Error::InvalidArgument(
                "a copy from another `Device` goes through the host, and cannot be recorded".into(),
            ));
        }
        return relay(source, from, device, to);
    }
    if to.bytes == 0 {
        return Ok(());
    }
    let transfer = Transfer {
        name,
        commands: &[Command::copy(from, to)],
        from: Some(from),
        to,
    };
    let is_pinned = |range: Binding<'_>| device.backend().host_pointer(range.memory).is_some();
    let (is_from_host, is_to_host) = (is_pinned(from), is_pinned(to));
    let channel = match (route.channel, is_from_host, is_to_host) {
        // A queue that only copies has no timestamps to give.
        (own, ..) if device.has_timeline() => own,
        (Channel::Side(_), true, false) => Channel::Upload,
        (Channel::Side(_), false, true) => Channel::Download,
        (own, ..) => own,
    };
    transfer.start(Route { channel, ..route })?;
    // The host will map a pinned buffer next, and should not then wait for later work.
    if route.recorder.is_none() && (is_from_host || is_to_host) {
        if is_to_host {
            device.ledger().checkpoint()?;
        }
        device.backend().flush()?;
    }
    Ok(())
}

/// Copies between two devices. It waits for the source, and takes none of its pending faults.
fn relay(source: &Device, from: Binding<'_>, destination: &Device, to: Binding<'_>) -> Result<()> {
    let mut room = vec![0; from.bytes.min(RELAY_BYTES)];
    for start in (0..from.bytes).step_by(RELAY_BYTES) {
        let piece = start..from.bytes.min(start + RELAY_BYTES);
        let bytes = &mut room[..piece.len()];
        let read = from.part(piece.clone());
        let copy_out = || source.backend().read(read.memory, read.start, bytes);
        if let Some(fault) = source.ledger().inspect(&read, copy_out)? {
            return destination.ledger().spoil(&to, fault);
        }
        let written = to.part(piece);
        let write = || {
            destination
                .backend()
                .write(written.memory, written.start, bytes)
        };
        destination.ledger().mend(&written, write)?;
    }
    Ok(())
}

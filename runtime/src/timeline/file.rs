//! The timeline's file: a JSON array of events in Chrome's trace format, which Perfetto opens.
//!
//! A process has one file, in which each device is a "process" with a "thread" for each track. The
//! array is closed after every write, so the file is whole however the program ends.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::Instant;

use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::Activity;
use crate::backend::Channel;
use crate::{DeviceInfo, lock, warn};

const VARIABLE: &str = "SPIRL_TIMELINE";

const END: &str = "\n]\n";

/// A section saves itself when it has this much.
const UNSAVED_BYTES: usize = 1 << 20;

/// The threads of the host are numbered from here, after any track of a device.
const FIRST_HOST_TRACK: u32 = 100;

pub type Microseconds = f64;

/// The file is dropped after a write has failed.
static FILE: LazyLock<Option<Mutex<Option<File>>>> = LazyLock::new(|| {
    let path = std::env::var_os(VARIABLE).filter(|path| !path.is_empty())?;
    // Every other event starts with a comma.
    let first = json!({ "ph": "M", "name": "process_name", "pid": 0, "args": { "name": "spirl" } });
    let create = || {
        let mut file = File::create(&path)?;
        append(&mut file, &format!("[\n{first}")).map(|()| file)
    };
    let refuse = |error| {
        let path = path.display();
        warn(&format!(
            "cannot write {path}, which {VARIABLE} names: {error}"
        ));
    };
    Some(Mutex::new(Some(create().map_err(refuse).ok()?)))
});

/// Whether this process writes a timeline.
pub fn is_on() -> bool {
    FILE.is_some()
}

/// The time on the host's clock.
pub fn now() -> Microseconds {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64() * 1e6
}

/// Writes some text and the end of the array, which the next text will replace.
fn append(file: &mut File, text: &str) -> io::Result<()> {
    file.write_all([text, END].concat().as_bytes())?;
    file.seek(SeekFrom::Current(-(END.len() as i64))).map(drop)
}

/// A row of the timeline.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Track {
    Device(Channel),
    Host { thread: u32 },
}

impl Track {
    /// That of the current thread.
    pub fn host() -> Self {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        thread_local!(static NUMBER: u32 = THREADS.fetch_add(1, Relaxed));
        Self::Host {
            thread: NUMBER.with(|number| *number),
        }
    }

    fn id(self) -> u32 {
        match self {
            Self::Device(channel) => 1 + channel.index() as u32,
            Self::Host { thread } => FIRST_HOST_TRACK + thread,
        }
    }

    /// A host's track must be the current thread's.
    fn name(self) -> String {
        match self {
            Self::Device(Channel::Main) => "device".into(),
            Self::Device(side) => format!("stream {}", side.index()),
            Self::Host { .. } => format!("host: {}", thread::current().name().unwrap_or("thread")),
        }
    }
}

/// One device's events.
pub struct Section {
    id: u32,
    named_tracks: FxHashSet<Track>,
    unsaved: String,
}

impl Section {
    pub fn new(info: &DeviceInfo) -> Option<Self> {
        static SECTIONS: AtomicU32 = AtomicU32::new(1);
        let mut section = is_on().then(|| Self {
            id: SECTIONS.fetch_add(1, Relaxed),
            named_tracks: FxHashSet::default(),
            unsaved: String::new(),
        })?;
        let name = format!("{} ({})", info.name, info.id);
        section.push(json!({ "ph": "M", "name": "process_name", "args": { "name": name } }));
        Some(section)
    }

    pub fn add(&mut self, track: Track, activity: &Activity, span: Range<Microseconds>) {
        let tid = track.id();
        if self.named_tracks.insert(track) {
            let args = json!({ "name": track.name() });
            self.push(json!({ "ph": "M", "name": "thread_name", "tid": tid, "args": args }));
        }
        let name = match &activity.label {
            Some(label) => format!("{}: {}", label.text(), activity.name),
            None => activity.name.into(),
        };
        self.push(json!({
            "ph": "X",
            "name": name,
            "cat": activity.name,
            "tid": tid,
            "ts": span.start,
            "dur": span.end - span.start,
            "args": activity.details,
        }));
        if self.unsaved.len() > UNSAVED_BYTES {
            self.save();
        }
    }

    fn push(&mut self, mut event: Value) {
        event["pid"] = self.id.into();
        self.unsaved += &format!(",\n{event}");
    }

    pub fn save(&mut self) {
        let text = std::mem::take(&mut self.unsaved);
        let Some(mut file) = FILE.as_ref().map(lock) else {
            return;
        };
        if let Some(Err(error)) = file.as_mut().map(|file| append(file, &text)) {
            warn(&format!(
                "the file that {VARIABLE} names ends here: {error}"
            ));
            *file = None;
        }
    }
}

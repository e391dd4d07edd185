//! The layout of the log, which `print!` writes and the runtime reads. Sizes and positions are in
//! 32-bit words.
//!
//! A kernel that prints takes three more parameters: the log, its length, and the id of the
//! kernel's first print. A record is reserved whole, by one atomic addition. The first that does
//! not fit leaves an id of zero, to mark the end.

/// Holds the words that have been reserved after the header, which may pass [`CAPACITY`].
pub const CURSOR: u32 = 0;
/// Holds the low word of the number of records that did not fit. The high word follows.
pub const DROPPED: u32 = 1;
/// Where the records start.
pub const HEADER: u32 = 4;
/// The room for records.
pub const CAPACITY: u32 = 1 << 18;

/// A record starts with its print's id, its own size, its workgroup on each axis and its invocation
/// in that. Each scalar of the arguments follows as two words, the low one first.
pub const RECORD_HEADER: u32 = 6;
/// The largest record. The cursor cannot wrap even if a million invocations pass the capacity at
/// once.
pub const LARGEST_RECORD: u32 = 1 << 12;

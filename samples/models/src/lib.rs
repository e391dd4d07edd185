//! What Whisper and Llama share: finding a model's files, in a folder or on the Hugging Face hub,
//! reading its settings and tensors, and the parts of a command that runs one.
//!
//! Loops over a model's data belong here, since the release profile optimises this crate.

mod command;
mod extent;
mod folder;
#[cfg(feature = "hub")]
mod hub;
mod safe_file;

pub use command::{Timings, exit_code, open_device, replay};
pub use extent::{Extent, FloatType, upload_rows};
pub use folder::{Folder, one_or_more};
pub use safe_file::{SafeFile, SafeTensor};

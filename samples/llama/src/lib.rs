//! Language models of the dense Llama family, on spirl's public interface and its kernel library.
//!
//! [`Files`] finds a model, and describes it in the same terms whatever its format. A [`Model`] is
//! its weights on a device. A [`Session`] adds the state of one text, and runs *passes* over it: a
//! pass takes some tokens through all the layers, adds their keys and values to the cache, and may
//! choose the next token. Positions are on the device, so the pass that decodes one token is
//! recorded once. The host only replays it, and turns tokens into text with a [`Vocabulary`].

mod config;
mod files;
mod kernels;
mod model;
mod network;
mod sampling;
mod session;
mod text;
mod weights;

pub use config::Config;
pub use files::{DEFAULT_MODEL, Files};
pub use model::Model;
pub use sampling::Sampling;
pub use session::Session;
pub use text::{TextStream, Vocabulary};

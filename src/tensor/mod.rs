//! The tensor level: parameters that have shapes, and outputs that are cut so that they cannot
//! race. `spec/tensors.md` defines it, and the runtime has the host's views.
//!
//! | Module | Job |
//! |---|---|
//! | `view`, `geometry` | `Tensor` and `TensorMut`, and the strides behind both |
//! | `part` | One tile of an output for each workgroup |
//! | `each`, `plan`, `row` | `#[each]` on the device and on the host, and its rows |
//! | `shapes` | `#[shape]` |

pub mod each;
mod geometry;
pub mod part;
pub mod plan;
mod row;
pub mod shapes;
mod view;

pub use self::part::Part;
pub use self::row::Row;
pub use self::view::{Tensor, TensorMut};

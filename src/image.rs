//! Images: typed texels that a kernel reads, writes and samples, on the texture units where a
//! device has them.
//!
//! ```
//! use spirl::{image::*, prelude::*};
//!
//! #[kernel(workgroup = [8, 8])]
//! fn resize(from: &Image<Dim2, R32Float>, to: &mut Image<Dim2, R32Float>) {
//!     let [width, height] = to.size();
//!     let at = global_id();
//!     if at.x < width && at.y < height {
//!         let x = (at.x as f32 + 0.5) / width as f32;
//!         let y = (at.y as f32 + 0.5) / height as f32;
//!         to.write([at.x, at.y], from.sample(Linear(Address::ClampToEdge), [x, y]));
//!     }
//! }
//!
//! let device = Device::best()?;
//! let from = ImageBuffer::upload(&device, [2, 1], &[0.0, 8.0])?;
//! let mut to = ImageBuffer::zeros(&device, [4, 1], 1)?;
//! resize::launch(&device, Grid::threads([4, 1]), &from, &mut to)?;
//! assert_eq!(to.read(0)?, [0.0, 2.0, 6.0, 8.0]);
//! # Ok::<(), spirl::Error>(())
//! ```
//!
//! Integers cannot be interpolated:
//!
//! ```compile_fail,E0277
//! # use spirl::image::*;
//! fn first(image: &Image<Dim2, R32Uint>) -> u32 {
//!     image.sample(Linear(Address::Repeat), [0.0, 0.0])
//! }
//! ```
//!
//! An index has as many coordinates as its image, and a value has its format's type:
//!
//! ```compile_fail,E0308
//! # use spirl::image::*;
//! fn first(image: &Image<Dim3, R32Uint>) -> u32 {
//!     image.read([0, 0])
//! }
//! ```
//!
//! ```compile_fail,E0308
//! # use spirl::image::*;
//! fn first(image: &Image<Dim2, R8Unorm>) -> u32 {
//!     image.read([0, 0])
//! }
//! ```
//!
//! Writing takes `&mut`:
//!
//! ```compile_fail,E0596
//! # use spirl::image::*;
//! fn clear(image: &Image<Dim2, R32Uint>) {
//!     image.write([0, 0], 0);
//! }
//! ```

pub use spirl_intrinsics::{Image, Linear, Nearest, Sampler};
pub use spirl_runtime::{ImageBuffer, ImageSet};
pub use spirl_targets::image::{Address, ChannelOrder, ChannelType};
pub use spirl_trace::image::{
    Cube, Dim1, Dim1Array, Dim2, Dim2Array, Dim3, Dimension, FloatFormat, Format, R8Unorm,
    R16Float, R32Float, R32Sint, R32Uint, Rgba8Unorm, Rgba16Float, Rgba32Float, Rgba32Sint,
    Rgba32Uint,
};

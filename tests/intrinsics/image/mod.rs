//! Images, natively and with their texels in a buffer.

mod encodings;
mod formats;
mod handles;
mod levels;
mod misuse;
mod reference;
mod sampling;

use spirl::{Capability, prelude::*};
use spirl_test_support::TargetInternals;

/// Whether the device's texture units run a plain two-dimensional image.
fn has_images(device: &Device) -> bool {
    let target = device.target();
    target.capabilities.contains(&Capability::ImageBasic) && !target.settings().prefers_portable
}

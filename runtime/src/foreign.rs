//! Runs SPIR-V that spirl did not compile, so that benchmarks can compare kernels with hand-written
//! shaders. Internal.

#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

use crate::backend::{Access, Binding, Channel};
use crate::faults::Faults;
use crate::vulkan::{Groups, Invocation, Pipeline, Size, Vulkan};
use crate::{AsSlice, AsSliceMut, Device, Error, Grid, Result, Slice};

const NAME: &str = "foreign shader";

/// A compute shader on a Vulkan device, with all its arguments in push constants.
pub struct ForeignShader {
    pipeline: Arc<Pipeline>,
    device: Device,
}

/// A slice that a [`ForeignShader`] uses.
#[derive(Clone, Copy)]
pub struct ForeignSlice<'a> {
    binding: Binding<'a>,
    address: u64,
    device: &'a Device,
}

impl<'a> ForeignSlice<'a> {
    /// A slice that the shader only reads.
    pub fn read<T: Pod>(slice: &'a impl AsSlice<T>) -> Self {
        Self::new(slice.as_slice(), Access::Read)
    }

    /// A slice that the shader may write.
    pub fn write<T: Pod>(slice: &'a mut impl AsSliceMut<T>) -> Self {
        Self::new(AsSlice::as_slice(slice), Access::Write)
    }

    fn new<T: Pod>(slice: Slice<'a, T>, access: Access) -> Self {
        Self {
            binding: slice.binding(access),
            address: slice.address(),
            device: slice.device(),
        }
    }

    /// The device address of its first element.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl ForeignShader {
    /// Whether a shader on this device may use the workgroup-scope matrices and tensor loads of
    /// `NV_cooperative_matrix2`.
    pub fn has_workgroup_matrices(device: &Device) -> bool {
        device.vulkan().is_ok_and(Vulkan::has_workgroup_matrices)
    }

    /// Loads a module whose entry point is `main`. With a `subgroup_size`, its subgroups are full
    /// and that wide.
    ///
    /// # Safety
    ///
    /// The module must be valid for the device, and use no descriptors. With a `subgroup_size`, its
    /// workgroup's extent along x must be a multiple of that.
    pub unsafe fn load(device: &Device, words: &[u32], subgroup_size: Option<u32>) -> Result<Self> {
        let target = device.target();
        if let Some(size) = subgroup_size.filter(|size| !target.subgroup_sizes.contains(size)) {
            return Err(Error::Limit(format!(
                "{} has no subgroups of {size} lanes",
                target.name
            )));
        }
        // SAFETY: the device has that width, and the caller vouches for the module.
        let pipeline = unsafe { device.vulkan()?.pipeline(NAME, words, subgroup_size) }?;
        Ok(Self {
            pipeline,
            device: device.clone(),
        })
    }

    /// Starts the shader, in order with the device's other work.
    ///
    /// # Safety
    ///
    /// `constants` must hold every push constant that the shader reads. With them, on this grid, it
    /// must touch no memory outside `slices`, and write only those that were made by
    /// [`ForeignSlice::write`].
    pub unsafe fn dispatch(
        &self,
        groups: [usize; 3],
        constants: &[u8],
        slices: &[ForeignSlice<'_>],
    ) -> Result<()> {
        let target = self.device.target();
        let bytes = constants.len();
        if slices.iter().any(|slice| !slice.device.is(&self.device)) {
            return Err(Error::WrongDevice { kernel: NAME });
        }
        let limit = target.limits.argument_bytes as usize;
        if !bytes.is_multiple_of(4) || bytes > limit {
            return Err(Error::Limit(format!(
                "push constants take a multiple of 4 bytes up to {limit}, not {bytes}"
            )));
        }
        let Some(groups) = Grid::groups(groups).resolve(NAME, [1; 3])? else {
            return Ok(());
        };
        let most = target.limits.workgroup_count;
        if (0..3).any(|axis| groups[axis] > most[axis]) {
            return Err(Error::Limit(format!(
                "{} dispatches up to {most:?} workgroups, not {groups:?}",
                target.name
            )));
        }
        let slices: Vec<_> = slices.iter().map(|slice| slice.binding).collect();
        let vulkan = self.device.vulkan()?;
        let (words, _) = constants.as_chunks();
        let size = Size::of(
            groups,
            words.iter().map(|&word| u32::from_ne_bytes(word).into()),
        );
        let invocation = Invocation {
            groups: Groups::Fixed(groups),
            constants,
            label: None,
        };
        // SAFETY: the sizes are within the device's limits, and the caller vouches for the
        // accesses.
        let run = || unsafe {
            vulkan.run(
                Channel::Main,
                &self.pipeline,
                invocation,
                size,
                &slices,
                None,
            )
        };
        self.device
            .ledger()
            .launch(&slices, Faults::Never, |_| run())
    }
}

impl Device {
    pub(crate) fn vulkan(&self) -> Result<&Vulkan> {
        let backend: &dyn Any = self.backend();
        let refuse = || {
            Error::InvalidArgument(format!(
                "`{}` cannot run foreign SPIR-V; use `vulkan`",
                self.info().id
            ))
        };
        backend.downcast_ref().ok_or_else(refuse)
    }
}

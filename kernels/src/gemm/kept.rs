//! A right factor that is packed once, for many products.

use std::fmt;

use spirl::{Result, prelude::*};

use super::{
    Batch, Epilogue, Gate, Gemm, GemmInput, GemmOutput,
    choose::Units,
    epilogue::{Each, Ending, Identity, Pairs},
    job::{Factor, Factors},
    large::Tile,
    operand::{Form, Strided},
    pack::packed,
};
use crate::{
    check,
    machine::{Machine, has_matrices},
};

/// Whether weights are kept in panels. Bytes multiply faster where they lie.
fn has_panels<T: GemmInput>(target: &Target) -> bool {
    size_of::<T>() == 2 && has_matrices::<T>(target)
}

/// A copy of `B` in the order in which one device multiplies it fastest. [`Gemm::pack_b`] makes it.
///
/// ```
/// use spirl::prelude::*;
/// use spirl_kernels::Gemm;
///
/// let device = Device::best()?;
/// let b = device.upload(&[3.0, 4.0].map(f16::from_f32))?;
/// let weights = Gemm::new(0, 1, 2).pack_b(&device, &b)?;
///
/// let a = device.upload(&[1.0, 2.0].map(f16::from_f32))?;
/// let mut c = device.zeros::<f32>(1)?;
/// Gemm::new(1, 1, 2).launch_packed(&device, &a, &weights, &mut c)?;
/// assert_eq!(c.read()?, [11.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
pub struct PackedWeights<T: GemmInput> {
    /// In panels if it [has those](has_panels), and otherwise as `B` was stored.
    data: Buffer<T>,
    target: Target,
    form: Form,
    place: Strided,
}

impl<T: GemmInput> fmt::Debug for PackedWeights<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PackedWeights")
            .field("n", &self.place.lines)
            .field("k", &self.place.len)
            .field("target", &self.target.name)
            .finish()
    }
}

impl Gemm {
    /// Packs the `B` of this product for [`Gemm::launch_packed`], which then spares that work. Only
    /// `n`, `k` and the layout of `B` matter, and a batch must share one `B`.
    pub fn pack_b<T: GemmInput>(
        &self,
        device: &Device,
        b: &impl AsSlice<T>,
    ) -> Result<PackedWeights<T>> {
        if !matches!(
            self.batch,
            Batch::Strided(0 | 1, _) | Batch::Strided(_, [_, 0, _])
        ) {
            return check::invalid(
                "a packed B is one matrix, so a batch must have a stride of 0 in B".into(),
            );
        }
        let (form, place) = self
            .clone()
            .batch(1, [0; 3])
            .place(1, b.len(), T::FORMAT, 1)?;
        let target = device.target();
        let copy = |from: spirl::Slice<'_, T>| {
            let mut data = device.zeros(from.len())?;
            device.copy(&from, &mut data).map(|()| data)
        };
        let data = if has_panels::<T>(target) {
            let panels = Tile::widest(Machine::of(device), size_of::<T>()).panels(target)[1];
            let slack = panels.each(Tile::MOST_AHEAD);
            let source = (b, form, place);
            let batch = (&device.scratch(0)?, 1, None);
            // Scratch memory goes back to a pool, where a recording could not rely on it.
            let scratch = packed::<T, T, 16>(device, source, batch, panels, slack)?;
            copy(scratch.as_slice())?
        } else {
            let [rows, columns] = if form.is_along {
                [self.n, self.k]
            } else {
                [self.k, self.n]
            };
            let extent = check::extent(&[(rows, place.stride as usize), (columns, 1)]);
            copy(b.as_slice().slice(..extent as usize)?)?
        };
        Ok(PackedWeights {
            data,
            target: target.clone(),
            form,
            place,
        })
    }

    /// Like [`Gemm::launch`], on a packed `B` with the same `n` and `k`. The whole batch shares it,
    /// and whatever else this product says of `B` is ignored.
    pub fn launch_packed<T: GemmInput, O: GemmOutput<T::Sum>>(
        &self,
        queue: &impl Queue,
        a: &impl AsSlice<T>,
        b: &PackedWeights<T>,
        c: &mut impl AsSliceMut<O>,
    ) -> Result<()> {
        self.start_packed(queue, a, b, c, Identity, a)
    }

    /// Like [`Gemm::launch_with`], on a packed `B`.
    pub fn launch_packed_with<T: GemmInput, O: GemmOutput<T::Sum>, X: Pod + DeviceType>(
        &self,
        queue: &impl Queue,
        a: &impl AsSlice<T>,
        b: &PackedWeights<T>,
        c: &mut impl AsSliceMut<O>,
        epilogue: impl Epilogue<T::Sum, X>,
        extra: &impl AsSlice<X>,
    ) -> Result<()> {
        self.start_packed(queue, a, b, c, Each(epilogue), extra)
    }

    /// Like [`Gemm::launch_gated`], on a packed `B`.
    pub fn launch_packed_gated<T: GemmInput, O: GemmOutput<T::Sum>, X: Pod + DeviceType>(
        &self,
        queue: &impl Queue,
        a: &impl AsSlice<T>,
        b: &PackedWeights<T>,
        c: &mut impl AsSliceMut<O>,
        gate: impl Gate<T::Sum, X>,
        extra: &impl AsSlice<X>,
    ) -> Result<()> {
        self.start_packed(queue, a, b, c, Pairs(gate), extra)
    }

    fn start_packed<T: GemmInput, O: GemmOutput<T::Sum>, X: Pod + DeviceType>(
        &self,
        queue: &impl Queue,
        a: &impl AsSlice<T>,
        b: &PackedWeights<T>,
        c: &mut impl AsSliceMut<O>,
        epilogue: impl Ending<T::Sum, X>,
        extra: &impl AsSlice<X>,
    ) -> Result<()> {
        let PackedWeights {
            ref data,
            ref target,
            form,
            place,
        } = *b;
        if [place.lines as usize, place.len as usize] != [self.n, self.k] {
            return check::invalid(format!(
                "B was packed with n = {} and k = {}, but the product has {} and {}",
                place.lines, place.len, self.n, self.k
            ));
        }
        if target != queue.device().target() {
            return check::invalid(format!(
                "B was packed for another target ({}), and must be packed again for this one",
                target.name
            ));
        }
        let data = data.as_slice();
        let factors = Factors {
            a: self.factor::<T, T>(0, a.as_slice())?,
            b: Factor { data, form, place },
            units: if has_panels::<T>(target) {
                Units::Packed
            } else {
                Units::of::<T>(target, self.allows_tf32)
            },
        };
        self.start(queue, factors, c.as_slice_mut(), epilogue, extra.as_slice())
    }
}

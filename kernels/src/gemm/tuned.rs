//! Has a [`Tuner`] choose among the best plans for a product.

use std::any::type_name;

use spirl::{Result, prelude::*};

use super::{
    Gemm, GemmInput, GemmOutput, GemmWeights,
    choose::{Kernel, Product, Side, Units},
};
use crate::{machine::Machine, tune::Tuner};

/// The plans that race. Each is compiled first.
const RIVALS: usize = 8;

impl Gemm {
    /// This product with the kernel that runs it fastest on a device, where [`Gemm::launch`] would go
    /// by an estimate. The tuner keeps the winner for these sizes, types and layouts.
    ///
    /// It times a few kernels on `a` and `b`, with an output of its own that is like `c`. Kernels add
    /// their terms in different orders, so the last bits of a result depend on the winner.
    ///
    /// ```
    /// use spirl::prelude::*;
    /// use spirl_kernels::{Gemm, tune::Tuner};
    ///
    /// let device = Device::best()?;
    /// let a = device.upload(&[1.0f32, 2.0])?;
    /// let b = device.upload(&[3.0f32, 4.0])?;
    /// let mut c = device.zeros::<f32>(1)?;
    /// let gemm = Gemm::new(1, 1, 2).tune(&Tuner::in_memory(), &device, &a, &b, &c)?;
    /// gemm.launch(&device, &a, &b, &mut c)?;
    /// assert_eq!(c.read()?, [11.0]);
    /// # Ok::<(), spirl::Error>(())
    /// ```
    pub fn tune<T: GemmInput, W: GemmWeights<T>, O: GemmOutput<T::Sum>>(
        &self,
        tuner: &Tuner,
        device: &Device,
        a: &impl AsSlice<T>,
        b: &impl AsSlice<W>,
        c: &impl AsSlice<O>,
    ) -> Result<Self> {
        let mut rivals = self.with_each_plan(device, a, b)?;
        let mut output = device.zeros::<O>(c.len())?;
        if rivals.is_empty() {
            return self
                .launch(device, a, b, &mut output)
                .map(|()| self.clone());
        }
        rivals.truncate(RIVALS);
        let plans: Vec<_> = rivals.iter().filter_map(|rival| rival.plan).collect();
        let types = [type_name::<T>(), type_name::<W>(), type_name::<O>()];
        let kernel = format!("spirl_kernels::Gemm<{}>", types.join(", "));
        let Self {
            m,
            n,
            k,
            transposes,
            leading,
            sliding,
            ..
        } = self;
        let batches = self.batch.count();
        let shape = format!("{batches}x{m}x{n}x{k} {transposes:?} {leading:?} {sliding:?}");
        let planned = |&plan: &_| Self {
            plan: Some(plan),
            ..self.clone()
        };
        let winner = tuner.tune(device, &kernel, &shape, &plans, |plan| {
            planned(plan).launch(device, a, b, &mut output)
        })?;
        Ok(planned(winner))
    }

    /// This product with each plan that could take it, from the best estimate to the worst. An empty
    /// product has none.
    #[doc(hidden)]
    pub fn with_each_plan<T: GemmInput, W: GemmWeights<T>>(
        &self,
        device: &Device,
        a: &impl AsSlice<T>,
        b: &impl AsSlice<W>,
    ) -> Result<Vec<Self>> {
        let a = self.factor::<T, T>(0, a.as_slice())?;
        let b = self.factor::<T, W>(1, b.as_slice())?;
        if self.m == 0 || self.n == 0 || self.batch.count() == 0 {
            return Ok(Vec::new());
        }
        let product = Product {
            left: Side::new::<T, T>(a.form, a.place),
            right: Side::new::<T, W>(b.form, b.place),
            batches: self.batch.count(),
            is_gated: false,
            units: Units::of::<T>(device.target(), self.allows_tf32),
            machine: Machine::of(device),
        };
        let planned = |plan| Self {
            plan: Some(plan),
            ..self.clone()
        };
        Ok(product.plans().into_iter().map(planned).collect())
    }

    /// The kernel and the number of parts that such a product has. For spirl's own tests.
    #[doc(hidden)]
    pub fn kernel_and_parts(&self) -> Option<(&'static str, usize)> {
        let plan = self.plan?;
        let kernel = match plan.kernel {
            Kernel::Vector(_) => "gemm_vector",
            Kernel::Staged(_) => "gemm_staged",
            Kernel::Direct(_) => "gemm_direct",
            Kernel::Large(_) => "gemm_large",
            Kernel::Scalar { .. } => "gemm_scalar",
        };
        Some((kernel, plan.parts))
    }
}

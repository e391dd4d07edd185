//! The hooks by which spirl's own tests look inside a device.

use std::sync::Arc;

use spirl_codegen::ir::Location;
use spirl_codegen::{Module, ModuleInternals};
use spirl_targets::{Target, within};

use crate::{Device, DeviceInfo, Result, Statistics};

/// What spirl's own tests ask of a device. It is a trait so that `spirl` can export [`Device`]
/// without it.
pub trait DeviceInternals {
    /// Like [`Device::retarget`], but the target may claim anything, and has its own workarounds.
    fn retarget_unchecked(&self, change: impl FnOnce(Target) -> Target) -> Self;

    /// The modules that launches on this device have compiled, oldest first.
    fn modules(&self) -> Vec<Arc<Module>>;

    /// Has the driver compile a module that no launch made, and gives its figures.
    ///
    /// # Panics
    ///
    /// If the module's target has anything that the device lacks.
    fn statistics_of(&self, module: Arc<Module>) -> Result<Statistics>;

    /// Where the source of the [`modules`](Self::modules) has a barrier, by file, line and column.
    fn barriers(&self) -> Vec<Location>;

    /// On a simulator, leaves every copy of one of the [`barriers`](Self::barriers) out of the
    /// launches that follow. `None` puts it back.
    fn drop_barrier(&self, barrier: Option<Location>) -> Result<()>;

    /// The same device, which claims to have this many cores.
    fn with_cores(&self, cores: u32) -> Self;
}

impl DeviceInternals for Device {
    fn retarget_unchecked(&self, change: impl FnOnce(Target) -> Target) -> Self {
        let info = DeviceInfo {
            target: change(self.target().clone()),
            ..self.info().clone()
        };
        Self::over(info, self.0.backend.clone())
    }

    fn with_cores(&self, cores: u32) -> Self {
        let info = DeviceInfo {
            cores: Some(cores),
            ..self.info().clone()
        };
        Self::over(info, self.0.backend.clone())
    }

    fn modules(&self) -> Vec<Arc<Module>> {
        let variants = self.cache().variants();
        variants
            .iter()
            .map(|variant| variant.module.clone())
            .collect()
    }

    fn statistics_of(&self, module: Arc<Module>) -> Result<Statistics> {
        let target = module.target();
        assert_eq!(&within(target.clone(), self.target()), target);
        let pipeline = self.backend().load(&module)?;
        let all = self.backend().statistics(&pipeline)?;
        Ok(Statistics::new(module, all))
    }

    fn barriers(&self) -> Vec<Location> {
        let mut all = Vec::new();
        for module in self.modules() {
            all.extend(spirl_simulator::barriers(module.ir()));
        }
        all.sort_by_key(|at| (at.source.file, at.line, at.column));
        all.dedup();
        all
    }

    fn drop_barrier(&self, barrier: Option<Location>) -> Result<()> {
        self.as_simulator()?.drop_barrier(barrier);
        Ok(())
    }
}

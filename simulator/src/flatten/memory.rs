//! Accesses to memory. Flattening them also gathers what the observers need to know of each region
//! before the kernel runs.

use spirl_codegen::ir::{Access, Location, MatrixAccess, Root, Type};

use super::Flattener;
use super::matrix::matrix_type;
use crate::bytecode::{MatrixPointer, Pointer};
use crate::program::{Manner, Site};

impl Flattener<'_> {
    /// An access to runs of `bytes`.
    pub(super) fn pointer(
        &mut self,
        access: Access,
        bytes: u32,
        site: Site,
    ) -> Result<Pointer, String> {
        let index = match access.root {
            Root::Buffer(index) => index as usize,
            Root::Shared(index) => self.program.arguments.len() + index as usize,
        };
        // A value must be aligned to its size. A matrix's lines need only what is claimed for them.
        let align = match site.manner {
            Manner::Matrix(..) => access.align,
            Manner::Plain | Manner::Atomic(_) => access.align.max(bytes),
        };
        let region = &mut self.program.regions[index];
        region.granule = region.granule.min(1 << (align | bytes).trailing_zeros());
        if let Manner::Atomic(atomic) = site.manner {
            let least = region.atomics.unwrap_or(atomic.reach);
            region.atomics = Some(least.min(atomic.reach));
        }
        Ok(Pointer {
            region: index,
            site: self.site_number(site)?,
            offset: self.read(access.offset),
            align,
            guard: access.guard.map(|guard| self.read(guard)),
        })
    }

    /// An access to a matrix of type `ty`.
    pub(super) fn matrix_pointer(
        &mut self,
        tile: MatrixAccess,
        ty: Type,
        at: Location,
    ) -> Result<MatrixPointer, String> {
        let ty = matrix_type(ty, at)?;
        let layout = tile.layout;
        let (_, line_len) = ty.lines(layout);
        let site = Site {
            at,
            manner: Manner::Matrix(ty, layout),
        };
        Ok(MatrixPointer {
            pointer: self.pointer(tile.access, line_len * ty.component.bytes(), site)?,
            layout,
            stride: self.read(tile.stride),
            ty,
        })
    }

    /// The race check keeps a site's number for every granule of memory, so numbers are short.
    fn site_number(&mut self, site: Site) -> Result<u16, String> {
        let next = u16::try_from(self.sites.len()).map_err(|_| "too many places access memory")?;
        Ok(*self.sites.entry(site).or_insert_with(|| {
            self.program.sites.push(site);
            next
        }))
    }
}

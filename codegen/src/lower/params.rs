//! The kernel's interface: the size of its workgroups, and its parameters.

use std::rc::Rc;

use spirl_targets::Target;
use spirl_trace::{Entry, Instance, Scalar, Type, Workgroup};

use super::{
    Flow, Lowerer,
    place::{self, Place},
    value::{Value, ir_type},
};
use crate::{
    CompileError,
    build::Val,
    ir::{self, Op, Param, Root},
};

/// The size of a workgroup, and the width that its subgroups will have if that is pinned.
pub fn workgroup(entry: &Entry, target: &Target) -> Result<([u32; 3], u32), CompileError> {
    let name = entry.name;
    let device = &target.name;
    let limits = &target.limits;
    let widths = || target.subgroup_sizes.iter().copied();
    let lanes = match (entry.subgroup_size, entry.workgroup) {
        (Some(wanted), _) => widths()
            .find(|&width| width as usize == wanted)
            .ok_or_else(|| {
                let offered = &target.subgroup_sizes;
                CompileError::unsupported(format!(
                    "`{name}` demands subgroups of {wanted} lanes, and {device} offers {offered:?}"
                ))
            })?,
        (None, Workgroup::Size([x, ..])) if !x.is_multiple_of(target.subgroup_size as usize) => {
            widths()
                .filter(|&width| x.is_multiple_of(width as usize))
                .max()
                .unwrap_or(target.subgroup_size)
        }
        (None, _) => target.subgroup_size,
    };
    let size = match entry.workgroup {
        Workgroup::Size(size) => size,
        Workgroup::Subgroups(count) => [count.saturating_mul(lanes as usize), 1, 1],
    };
    let total = size
        .iter()
        .fold(1, |total: usize, &extent| total.saturating_mul(extent));
    let fits_axes = size
        .iter()
        .zip(limits.workgroup_size)
        .all(|(&extent, limit)| extent <= limit as usize);
    if total == 0 || total > limits.workgroup_invocations as usize || !fits_axes {
        return Err(CompileError::limit(format!(
            "`{name}` has workgroups of {size:?}, and {device} allows from 1 to {} invocations, \
             at most {:?} on each axis",
            limits.workgroup_invocations, limits.workgroup_size
        )));
    }
    Ok((size.map(|extent| extent as u32), lanes))
}

impl<'b> Lowerer<'b> {
    /// Makes the kernel depend on its subgroups, and returns their width.
    pub fn pin_subgroups(&mut self) -> Flow<u32> {
        let [x, y, z] = self.b.kernel().workgroup;
        let lanes = self.lanes;
        let device = &self.target.name;
        if !x.is_multiple_of(lanes) {
            return self.refuse(format!(
                "this needs full subgroups, but the workgroup's {x} invocations along x are not a \
                 multiple of the {lanes} lanes of {device}; size the kernel with `subgroups = n`"
            ));
        }
        let count = x * y * z / lanes;
        let limit = self.target.limits.workgroup_subgroups;
        if count > limit {
            return self.fail(CompileError::limit(format!(
                "the workgroup has {count} subgroups, and {device} allows {limit}"
            )));
        }
        self.b.kernel_mut().subgroup_size = Some(lanes);
        Ok(lanes)
    }

    pub fn kernel(&mut self, instance: &'static Instance) -> Flow<()> {
        self.enter(instance, None);
        if self.entry.subgroup_size.is_some()
            || matches!(self.entry.workgroup, Workgroup::Subgroups(_))
        {
            self.pin_subgroups()?;
        }
        let mut words = self.entry.comptime.iter();
        let mut arguments = Vec::new();
        let mut parameters = (self.entry.parameters)().into_iter();
        for (ty, &is_comptime) in instance.params.iter().zip(self.entry.is_comptime) {
            arguments.push(if is_comptime {
                self.decode_constant(ty, &mut words)?
            } else {
                self.param(ty)?
            });
            if !is_comptime && let Some(parameter) = parameters.next() {
                let kernel = &mut *self.b.kernel_mut();
                kernel
                    .param_names
                    .resize(kernel.params.len(), parameter.name);
            }
        }
        self.run(instance.function.params, &instance.function.body, arguments)
            .map(drop)
    }

    fn param(&mut self, ty: &Type) -> Flow<Value<'b>> {
        if let Some(image) = self.image_param(ty) {
            return Ok(image);
        }
        let b = self.b;
        let declare = |param| {
            b.kernel_mut().params.push(param);
            b.kernel().params.len() as u32 - 1
        };
        let mut word = |scalar: Scalar| -> Val<'b> {
            let wide = if scalar.bytes() == 8 {
                ir::Type::I64
            } else {
                ir::Type::I32
            };
            let ty = ir_type(scalar);
            let word = b.op(wide, Op::Param(declare(Param::Scalar(wide))));
            match ty {
                ir::Type::Bool => !word.eq(0),
                _ if ty.is_float() => word.bits(ty),
                _ => word.resize(ty),
            }
        };
        if let (&Type::Ref(_, writable), Type::Slice(element)) = (ty, ty.peeled()) {
            let writable = writable || element.is_atomic();
            let root = Root::Buffer(declare(Param::Buffer {
                writable,
                element_bytes: element.bytes() as u32,
            }));
            let first = Place::of(place::Referent::Memory(
                root,
                b.u64(0),
                Type::clone(&element),
            ));
            return Ok(Value::Ref(Rc::new(Place {
                len: Some(word(Scalar::Usize)),
                ..first
            })));
        }
        let value = self.decode(ty, &mut word)?;
        if value.any(&|part| matches!(part, Value::Ref(_))) {
            return self.refuse(
                "a kernel's parameter cannot hold a reference; pass each buffer as a slice of its \
                 own",
            );
        }
        Ok(value)
    }
}

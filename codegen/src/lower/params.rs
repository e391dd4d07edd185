//! The kernel's interface: the size of its workgroups, and its parameters.

use std::rc::Rc;

use spirl_targets::Target;
use spirl_trace::{Entry, Instance, Scalar, Type, WorkgroupSize};

use super::{
    Flow, Lowerer,
    place::{Place, Referent},
    value::{Value, ir_type},
};
use crate::{
    CompileError,
    build::{Builder, Val},
    ir::{self, Op, Param, Root},
};

/// The width that the kernel's subgroups will have if it depends on them.
fn subgroup_width(entry: &Entry, target: &Target) -> Result<u32, CompileError> {
    let offered = &target.subgroup_sizes;
    if let Some(wanted) = entry.subgroup_size {
        let found = offered.iter().find(|&&width| width as usize == wanted);
        return found.copied().ok_or_else(|| {
            CompileError::unsupported(format!(
                "`{}` demands subgroups of {wanted} lanes, and {} offers {offered:?}",
                entry.name, target.name
            ))
        });
    }
    let usual = target.subgroup_size;
    let WorkgroupSize::Size([x, ..]) = entry.workgroup else {
        return Ok(usual);
    };
    // Subgroups must be full, so a workgroup that the usual width does not divide takes the widest
    // that does.
    let divides = |width: &u32| x.is_multiple_of(*width as usize);
    if divides(&usual) {
        return Ok(usual);
    }
    Ok(offered
        .iter()
        .copied()
        .filter(divides)
        .max()
        .unwrap_or(usual))
}

/// The size of a workgroup, and the width that its subgroups will have if that is pinned.
pub fn workgroup(entry: &Entry, target: &Target) -> Result<([u32; 3], u32), CompileError> {
    let name = entry.name;
    let device = &target.name;
    let limits = &target.limits;
    let lanes = subgroup_width(entry, target)?;
    let size = match entry.workgroup {
        WorkgroupSize::Size(size) => size,
        WorkgroupSize::Subgroups(count) => [count.saturating_mul(lanes as usize), 1, 1],
    };
    let total = size.into_iter().fold(1, usize::saturating_mul);
    let mut axes = size.into_iter().zip(limits.workgroup_size);
    let fits_axes = axes.all(|(extent, limit)| extent <= limit as usize);
    if total == 0 || total > limits.workgroup_invocations as usize || !fits_axes {
        return Err(CompileError::limit(format!(
            "`{name}` has workgroups of {size:?}, and {device} allows from 1 to {} invocations, \
             at most {:?} on each axis",
            limits.workgroup_invocations, limits.workgroup_size
        )));
    }
    Ok((size.map(|extent| extent as u32), lanes))
}

/// Adds a parameter to the kernel, and returns its index.
fn add_param(b: &Builder, param: Param) -> u32 {
    let params = &mut b.kernel_mut().params;
    params.push(param);
    params.len() as u32 - 1
}

/// Adds a parameter for one scalar, which is passed in 32 or 64 bits, and reads it.
fn scalar_param(b: &Builder, scalar: Scalar) -> Val<'_> {
    let passed = if scalar.bytes() == 8 {
        ir::Type::I64
    } else {
        ir::Type::I32
    };
    let index = add_param(b, Param::Scalar(passed));
    let word = b.op(passed, Op::Param(index));
    match ir_type(scalar) {
        ir::Type::Bool => !word.eq(0),
        ty if ty.is_float() => word.bits(ty),
        ty => word.resize(ty),
    }
}

/// Adds two parameters for a slice: its buffer, and its length.
fn slice_param<'b>(b: &'b Builder, element: &Type, is_mutable: bool) -> Value<'b> {
    let buffer = Param::Buffer {
        writable: is_mutable || element.is_atomic(),
        element_bytes: element.bytes() as u32,
    };
    let root = Root::Buffer(add_param(b, buffer));
    let first = Place::of(Referent::Memory(root, b.u64(0), element.clone()));
    let len = scalar_param(b, Scalar::Usize);
    Value::Ref(Rc::new(first.with_len(len)))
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

    /// Lowers the kernel's own function, on its parameters.
    pub fn kernel(&mut self, instance: &'static Instance) -> Flow<()> {
        self.enter(instance, None);
        let entry = self.entry;
        if entry.subgroup_size.is_some() || matches!(entry.workgroup, WorkgroupSize::Subgroups(_)) {
            self.pin_subgroups()?;
        }

        let mut comptime_words = entry.comptime.iter();
        let mut parameters = (entry.parameters)().into_iter();
        let mut arguments = Vec::new();
        for (ty, &is_comptime) in instance.params.iter().zip(entry.is_comptime) {
            if is_comptime {
                arguments.push(self.decode_constant(ty, &mut comptime_words)?);
                continue;
            }
            arguments.push(self.param(ty)?);
            if let Some(parameter) = parameters.next() {
                // All the IR's parameters that this one has added take its name.
                let mut kernel = self.b.kernel_mut();
                let count = kernel.params.len();
                kernel.param_names.resize(count, parameter.name);
            }
        }
        self.run(instance.function.params, &instance.function.body, arguments)?;
        Ok(())
    }

    /// The value of a parameter that is passed at run time.
    fn param(&mut self, ty: &Type) -> Flow<Value<'b>> {
        if let Some(image) = self.image_param(ty) {
            return Ok(image);
        }
        let b = self.b;
        if let &Type::Ref(_, is_mutable) = ty
            && let Type::Slice(element) = ty.peeled()
        {
            return Ok(slice_param(b, &element, is_mutable));
        }
        let value = self.decode(ty, &mut |scalar| scalar_param(b, scalar))?;
        if value.any(&|part| matches!(part, Value::Ref(_))) {
            return self.refuse_reference_in_parameter();
        }
        Ok(value)
    }

    pub fn refuse_reference_in_parameter<T>(&self) -> Flow<T> {
        self.refuse(
            "a kernel's parameter cannot hold a reference; pass each buffer as a slice of its own",
        )
    }
}

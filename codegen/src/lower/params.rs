//! The kernel's parameters.
//!
//! A parameter is taken apart in the order of its fields, as the host's `KernelParam` does it. Each
//! scalar is a parameter of the IR, and each reference is two. What the launch has made known about
//! a scalar is built in here, so that it folds as a constant in the source would.

use std::{
    collections::BTreeSet,
    rc::Rc,
    sync::{Arc, Mutex, PoisonError},
};

use spirl_trace::{Adt, Entry, Fact, FunctionArgument, Instance, Scalar, Type, WorkgroupSize};

use super::{
    Flow, Lowerer,
    place::{Place, Referent},
    value::{Kind, Value, ir_type},
};
use crate::{
    build::{Builder, Val},
    ir::{self, Op, Param, Root},
};

/// Adds a parameter to the kernel, and returns its index.
fn add_param(b: &Builder, param: Param) -> u32 {
    let params = &mut b.kernel_mut().params;
    params.push(param);
    params.len() as u32 - 1
}

/// Gives a name to the parameters that have been added since the last call.
fn name_new_params(b: &Builder, name: &'static str) {
    let mut kernel = b.kernel_mut();
    let count = kernel.params.len();
    kernel.param_names.resize(count, name);
}

/// What is known of the parameter that will be added next.
fn next_fact(b: &Builder, entry: &Entry) -> Option<Fact> {
    let next = b.kernel().params.len() as u32;
    let found = entry.known.binary_search_by_key(&next, |known| known.word);
    Some(entry.known[found.ok()?].fact)
}

/// Adds a parameter for one scalar, which is passed in 32 or 64 bits, and reads it.
fn scalar_param<'b>(b: &'b Builder, entry: &Entry, scalar: Scalar) -> Val<'b> {
    let passed = if scalar.bytes() == 8 {
        ir::Type::I64
    } else {
        ir::Type::I32
    };
    let fact = next_fact(b, entry);
    let index = add_param(b, Param::Scalar(passed));
    let word = match fact {
        Some(Fact::Is(value) | Fact::Variant(value)) => b.constant(passed, value),
        // The mask changes nothing, and shows the later passes which bits are zero.
        Some(Fact::MultipleOf(factor)) => b.op(passed, Op::Param(index)) & factor.wrapping_neg(),
        None => b.op(passed, Op::Param(index)),
    };
    match ir_type(scalar) {
        ir::Type::Bool => !word.eq(0),
        ty if ty.is_float() => word.bits(ty),
        ty => word.resize(ty),
    }
}

/// Whether `test` holds for a type or for any part of it. References are not followed.
fn holds(ty: &Type, test: fn(&Type) -> bool) -> bool {
    match ty {
        _ if test(ty) => true,
        Type::Array(element, _) => holds(element, test),
        Type::Adt(adt) => {
            let mut fields = adt.variants.iter().flat_map(|variant| &variant.fields);
            fields.any(|field| holds(&field.ty, test))
        }
        _ => false,
    }
}

/// A copy of a name that lasts as long as the names in the source do. Each is made once.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = names.get(name) {
        return known;
    }
    let name = String::from(name).leak();
    names.insert(name);
    name
}

impl<'b> Lowerer<'b> {
    /// Lowers the kernel's own function, on its parameters.
    pub fn kernel(&mut self, instance: &'static Instance) -> Flow<()> {
        self.enter(instance, None);
        let entry = self.entry;
        let counts_subgroups = matches!(
            entry.workgroup,
            WorkgroupSize::Subgroups(_) | WorkgroupSize::ForTiles(_)
        );
        if entry.subgroup_size.is_some() || counts_subgroups {
            self.pin_subgroups()?;
        }

        let mut comptime_words = entry.comptime.iter();
        let mut parameters = (entry.parameters)().into_iter();
        let mut arguments = Vec::new();
        for (position, ty) in instance.params.iter().enumerate() {
            if entry.functions.iter().any(|it| it.position == position) {
                // It is replaced below, since its words come after all the others.
                arguments.push(Value::unit());
                continue;
            }
            if entry.is_comptime[position] {
                arguments.push(self.decode_constant(ty, &mut comptime_words)?);
                continue;
            }
            let Some(parameter) = parameters.next() else {
                return self.broken("each run-time parameter to be described");
            };
            arguments.push(self.param(ty, parameter.name)?);
            name_new_params(self.b, parameter.name);
        }
        for function in &entry.functions {
            arguments[function.position] = self.function_param(function)?;
            name_new_params(self.b, function.name);
        }
        self.run(instance.function.params, &instance.function.body, arguments)?;
        Ok(())
    }

    /// The value of a parameter that is a function. A `closure!` has its captures as a field.
    fn function_param(&mut self, function: &FunctionArgument) -> Flow<Value<'b>> {
        let site = match function.callee.trace() {
            Ok(site) => site,
            Err(error) if error.frames.is_empty() => return self.refuse(error.message),
            Err(error) => return self.fail(error.into()),
        };
        // A kernel is lowered once for each device, which bounds what leaks here.
        let site = Box::leak(Box::new(site));
        let Some(captures) = &function.callee.captures else {
            return Ok(Value::function(site));
        };
        let ty = (captures.describe)();
        if holds(&ty, |part| matches!(part, Type::Ref(..))) {
            return self.refuse(format!(
                "the closure for `{}` captures a reference; copy the value to a variable first, or \
                 pass a buffer to the kernel",
                function.name
            ));
        }
        let captured = match &captures.words {
            Some(words) => self.decode_constant(&ty, &mut words.iter())?,
            None => self.param(&ty, function.name)?,
        };
        Ok(Value::Record(Kind::Function(site), [captured].into()))
    }

    /// The value of a parameter that is passed at run time, or of the part of one at `path`.
    fn param(&mut self, ty: &Type, path: &str) -> Flow<Value<'b>> {
        if let Some(image) = self.image_param(ty) {
            return Ok(image);
        }
        let (b, entry) = (self.b, self.entry);
        let is_variant_known = matches!(next_fact(b, entry), Some(Fact::Variant(_)));
        let has_parts = holds(ty, |part| matches!(part, Type::Ref(..))) || is_variant_known;
        match ty {
            Type::Ref(referent, is_mutable) => self.reference_param(referent(), *is_mutable, path),
            Type::Array(element, len) if has_parts => {
                self.step(*len)?;
                let element = |index| self.param(element, &format!("{path}[{index}]"));
                Ok(Value::Array((0..*len).map(element).collect::<Flow<_>>()?))
            }
            Type::Adt(adt) if has_parts && adt.is_enum => self.enum_param(adt, path),
            Type::Adt(adt) if has_parts => self.variant_param(adt, 0, path),
            _ => self.decode(ty, &mut |scalar| scalar_param(b, entry, scalar)),
        }
    }

    /// Adds two parameters: a buffer, and its length. A reference to one value ignores the second.
    fn reference_param(&mut self, referent: Type, is_mutable: bool, path: &str) -> Flow<Value<'b>> {
        let b = self.b;
        let (element, is_slice) = match referent {
            Type::Slice(element) => (Arc::unwrap_or_clone(element), true),
            single => (single, false),
        };
        if holds(
            &element,
            |part| matches!(part, Type::Adt(adt) if adt.is_enum),
        ) {
            return self.refuse(format!(
                "the elements of `{path}` hold an enum, which cannot be in a buffer; store its \
                 number instead"
            ));
        }
        let buffer = Param::Buffer {
            writable: is_mutable || element.holds_atomics(),
            element_bytes: element.bytes() as u32,
        };
        let index = add_param(b, buffer);
        b.kernel_mut().buffer_names.insert(index, intern(path));
        let len = scalar_param(b, self.entry, Scalar::Usize);
        let first = Place::of(Referent::Memory(Root::Buffer(index), b.u64(0), element));
        if is_slice {
            return Ok(Value::Ref(Rc::new(first.with_len(len))));
        }
        b.kernel_mut().references.push(index);
        self.reference(first)
    }

    fn variant_param(&mut self, adt: &Arc<Adt>, variant: usize, path: &str) -> Flow<Value<'b>> {
        let declared = &adt.variants[variant];
        let mut fields = Vec::new();
        for field in &declared.fields {
            let path = match (adt.is_enum, adt.is_std) {
                (false, _) => format!("{path}.{}", field.name),
                (true, false) => format!("{path}.{}.{}", declared.name, field.name),
                // What an `Option` holds goes by the `Option`'s name.
                (true, true) => path.into(),
            };
            fields.push(self.param(&field.ty, &path)?);
        }
        let kind = Kind::Adt(adt.clone(), variant);
        Ok(Value::Record(kind, fields.into()))
    }

    /// A launch passes the fields of one variant. A module that is compiled ahead of time takes
    /// those of all.
    fn enum_param(&mut self, adt: &Arc<Adt>, path: &str) -> Flow<Value<'b>> {
        let held = match next_fact(self.b, self.entry) {
            Some(Fact::Variant(index)) => Some(index as usize),
            _ => None,
        };
        if held.is_some_and(|index| index >= adt.variants.len()) {
            return self.refuse(format!(
                "`{path}` was given a variant that it does not have"
            ));
        }
        let tag = scalar_param(self.b, self.entry, Scalar::U32);
        let mut variants = Vec::new();
        for index in 0..adt.variants.len() {
            let is_passed = held.is_none_or(|held| held == index);
            let record = is_passed.then(|| self.variant_param(adt, index, path));
            variants.push(record.transpose()?);
        }
        Ok(Value::Enum(adt.clone(), tag, variants.into()))
    }
}

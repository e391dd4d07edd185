//! Address spaces and addresses, read off the places that a reference may name.

use std::rc::Rc;

use spirl_trace::{Instance, Type};

use crate::{
    build::Val,
    ir::{self, Intrinsic, Root, intrinsic::Address},
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        value::Value,
    },
};

/// The position of a target's space among the variants of `Space`.
fn space(target: &Referent<'_>) -> usize {
    match target {
        Referent::Memory(Root::Buffer(_), ..) => 0,
        Referent::Memory(Root::Shared(_), ..) => 1,
        Referent::Frozen(_) | Referent::Local(..) => 2,
    }
}

impl<'b> Lowerer<'b> {
    pub fn pointer(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        Ok(Some(match (name, arguments, &instance.output) {
            ("pointer_space", [Value::Ref(place)], Type::Adt(adt)) => {
                let variants = (0..adt.variants.len()).map(|variant| {
                    match self.construct(adt, variant, Vec::new()) {
                        Value::Enum(_, _, variants) => variants[variant].clone(),
                        _ => None,
                    }
                });
                Value::Enum(
                    adt.clone(),
                    chosen(place, |_, target| b.u32(space(target) as u32)),
                    variants.collect(),
                )
            }
            ("pointer_address", [Value::Ref(place)], _) => {
                let address = chosen(place, |_, target| match *target {
                    Referent::Memory(root, offset, _) => self.start(root) + offset,
                    _ => b.u64(0),
                });
                let is_memory = chosen(place, |_, target| {
                    b.bool(matches!(target, Referent::Memory(..)))
                });
                Value::option(is_memory, Some(Value::usize(address)))
            }
            ("pointer_narrow", [Value::Ref(place), Value::Enum(_, to, _)], _) => {
                let is_kept = |target: &Referent<'b>| to.constant() == Some(space(target) as u64);
                let referents: Vec<_> = place
                    .referents
                    .iter()
                    .filter(|target| is_kept(target))
                    .cloned()
                    .collect();
                if referents.is_empty() {
                    return Ok(Some(arguments[0].clone()));
                }
                let before = |position: usize| {
                    place.referents[..position]
                        .iter()
                        .filter(|target| is_kept(target))
                        .count()
                };
                let tag = (referents.len() > 1)
                    .then(|| chosen(place, |position, _| b.u32(before(position) as u32)));
                Value::Ref(Rc::new(Place {
                    referents,
                    tag,
                    len: place.len,
                }))
            }
            _ => return Ok(None),
        }))
    }

    /// The address of the first byte of a region.
    pub(super) fn start(&self, root: Root) -> Val<'b> {
        match root {
            Root::Buffer(param) => self.b.op(
                ir::Type::I64,
                Intrinsic::Address(Address(param)).call(None, []),
            ),
            Root::Shared(index) => {
                let bytes = self.b.kernel().shared[..index as usize]
                    .iter()
                    .map(|it| u64::from(it.bytes))
                    .sum();
                self.b.u64(bytes)
            }
        }
    }
}

/// What `each` gives for the position and the target that the place has at run time.
fn chosen<'b>(place: &Place<'b>, each: impl Fn(usize, &Referent<'b>) -> Val<'b>) -> Val<'b> {
    let first = each(0, &place.referents[0]);
    let Some(tag) = place.tag else { return first };
    let others = place.referents.iter().enumerate().skip(1);
    others.fold(first, |earlier, (position, target)| {
        tag.eq(position as u64)
            .select(each(position, target), earlier)
    })
}

//! Address spaces and addresses, read off the referents that a reference may have.

use std::rc::Rc;

use spirl_trace::{
    Type,
    intrinsic::{Pointer, arguments::Space},
};

use super::Call;
use crate::{
    build::Val,
    ir::{self, Intrinsic, Root, intrinsic::Address},
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        value::{Kind, Value},
    },
};

impl<'b> Lowerer<'b> {
    pub(super) fn pointer_intrinsic(
        &mut self,
        which: Pointer,
        call: Call<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let Some(Value::Ref(place)) = call.arguments.first() else {
            return self.misfit(call);
        };
        match which {
            Pointer::Space => self.space_of(place, call),
            Pointer::Address => Ok(self.address_of(place)),
            Pointer::Narrow => {
                let [reference, to] = self.arguments(call)?;
                // Narrowing only saves branches, so a reference can always stay as it is.
                let to = self.selector_if_known(to)?;
                let narrowed = to.and_then(|to| self.narrow_place(place, to));
                Ok(match narrowed {
                    Some(place) => Value::Ref(Rc::new(place)),
                    None => reference.clone(),
                })
            }
        }
    }

    fn space_of(&self, place: &Place<'b>, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let Type::Adt(adt) = call.output else {
            return self.misfit(call);
        };
        let tag = chosen(place, |_, referent| self.b.u32(space(referent) as u32));
        let variants = (0..adt.variants.len())
            .map(|index| Some(Value::Record(Kind::Adt(adt.clone(), index), [].into())));
        Ok(Value::Enum(adt.clone(), tag, variants.collect()))
    }

    fn address_of(&self, place: &Place<'b>) -> Value<'b> {
        let address = chosen(place, |_, referent| match *referent {
            Referent::Memory(root, offset, _) => self.root_address(root) + offset,
            Referent::Frozen(_) | Referent::Local(..) => self.b.u64(0),
        });
        let is_memory = chosen(place, |_, referent| {
            self.b.bool(space(referent) != Space::Private)
        });
        Value::option(is_memory, Some(Value::usize(address)))
    }

    /// The place without its referents outside `to`. `None` if that would leave it none.
    fn narrow_place(&self, place: &Place<'b>, to: Space) -> Option<Place<'b>> {
        let is_kept = |referent: &&Referent<'b>| space(referent) == to;
        let referents: Vec<_> = place.referents.iter().filter(is_kept).cloned().collect();
        let tag = match referents.len() {
            0 => return None,
            1 => None,
            _ => Some(chosen(place, |position, _| {
                let kept_before = place.referents[..position].iter().filter(is_kept).count();
                self.b.u32(kept_before as u32)
            })),
        };
        Some(Place {
            referents,
            tag,
            len: place.len,
        })
    }

    /// The address of the first byte of a buffer or of an allocation of workgroup memory.
    pub(super) fn root_address(&self, root: Root) -> Val<'b> {
        match root {
            Root::Buffer(param) => {
                let op = Intrinsic::Address(Address(param)).call(None, []);
                self.b.op(ir::Type::I64, op)
            }
            // Vulkan has no addresses there, so the allocations count as lying end to end from 0.
            Root::Shared(index) => {
                let bytes = self.b.kernel().shared[..index as usize]
                    .iter()
                    .map(|earlier| u64::from(earlier.bytes))
                    .sum();
                self.b.u64(bytes)
            }
        }
    }
}

fn space(referent: &Referent<'_>) -> Space {
    match referent {
        Referent::Memory(Root::Buffer(_), ..) => Space::Global,
        Referent::Memory(Root::Shared(_), ..) => Space::Workgroup,
        Referent::Frozen(_) | Referent::Local(..) => Space::Private,
    }
}

/// What `each` gives for the referent that the place has at run time, and its position among them.
fn chosen<'b>(place: &Place<'b>, each: impl Fn(usize, &Referent<'b>) -> Val<'b>) -> Val<'b> {
    let mut result = each(0, &place.referents[0]);
    if let Some(tag) = place.tag {
        for (position, referent) in place.referents.iter().enumerate().skip(1) {
            let is_chosen = tag.eq(position as u64);
            result = is_chosen.select(each(position, referent), result);
        }
    }
    result
}

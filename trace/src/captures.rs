//! Refuses a change to a variable that a live closure has captured in part.
//! `macros/src/body/captures.rs` finds the candidates, and says why it matters.

use crate::{
    Site, Tracer, Type, session,
    tree::{self, Mark, Slot},
};

/// The type of a field, behind any references.
fn field(ty: &Type, name: &str) -> Option<Type> {
    let Type::Adt(adt) = ty.peeled() else {
        return None;
    };
    adt.variants[0]
        .fields
        .iter()
        .find(|field| field.name == name)
        .map(|field| field.ty.clone())
}

fn is_unique(ty: &Type) -> bool {
    matches!(ty, Type::Ref(_, true))
}

/// Whether it is a shared reference, or a `&mut` to one.
fn holds_shared(ty: &Type) -> bool {
    match ty {
        Type::Ref(referent, true) => matches!(referent(), Type::Ref(_, false)),
        Type::Ref(_, false) => true,
        _ => false,
    }
}

impl Tracer {
    /// Reports that the variable `name` is written while a `holder`, which may hold a closure over
    /// it, is alive. Each has the slot of its type, unless it is a closure. `results` are those of
    /// the calls that the closure must pass through to get into the holder.
    pub fn overwrite(
        &mut self,
        mark: Mark,
        name: &str,
        variable: Option<Slot>,
        holder: Option<Slot>,
        results: &[Slot],
    ) {
        // A closure can only borrow a scalar, so rustc has already judged the write.
        let is_borrowed = variable.is_some_and(|slot| matches!(self.ty(slot), Type::Scalar(_)));
        let can_hold = holder.is_none_or(|slot| matches!(self.ty(slot), Type::Iterator));
        let is_consumed = results.iter().any(|&slot| self.ty(slot).is_plain());
        if can_hold && !is_consumed && !is_borrowed && self.move_to_mark(mark) {
            session::refuse(format!(
                "`{name}` changes here while a closure that captured it is in use: make the \
                 closure `move`, or give the new value a name of its own"
            ));
        }
    }

    /// Whether a use of a variable can replace a shared reference that a closure has captured from
    /// it. `used` and `captured` are the paths of fields that the two take. The use can write as
    /// the receiver of a `method`, or by being a `&mut` itself.
    pub fn may_write(
        &mut self,
        mark: Mark,
        variable: Slot,
        used: &[&str],
        captured: &[&str],
        method: Option<tree::Site>,
    ) -> bool {
        if !self.move_to_mark(mark) {
            return false;
        }
        let mut types = vec![self.ty(variable).clone()];
        for name in captured {
            let next = types.last().and_then(|ty| field(ty, name));
            types.extend(next);
        }
        // What the use can get at: the part that it names, and the rest of the captured path.
        let Some(reached @ [part, ..]) = types.get(used.len()..) else {
            return false;
        };
        let can_write = match method.map(|site| &self.instance.sites[site as usize]) {
            Some(Site::Device(callee)) => {
                let receiver = &callee.params[0];
                is_unique(receiver) && (is_unique(part) || receiver.depth() > part.depth())
            }
            Some(_) => false,
            None => is_unique(part),
        };
        can_write && reached.iter().any(holds_shared)
    }
}

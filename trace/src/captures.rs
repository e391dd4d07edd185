//! Refuses a change to a variable that a live closure has captured in part.
//! `macros/src/body/captures.rs` finds the candidates, and says why it matters.

use crate::{Site, Tracer, Type, tree::At};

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

impl Tracer {
    /// Reports that a variable is written while something that may hold a closure over it is alive.
    /// Each has the slot of its type, unless it is a closure. The closure is gone if any of the
    /// `results` around it cannot hold it.
    pub fn overwrite(
        &mut self,
        at: At,
        name: &str,
        variable: &[u32],
        holder: &[u32],
        results: &[u32],
    ) {
        let is_borrowed = variable
            .iter()
            .any(|&slot| matches!(self.ty(slot), Type::Scalar(_)));
        let holds_closure = holder
            .iter()
            .all(|&slot| matches!(self.ty(slot), Type::Iterator))
            && !results.iter().any(|&slot| self.ty(slot).is_plain());
        if holds_closure && !is_borrowed && self.evaluate(at) {
            self.refuse(format!(
                "`{name}` changes here while a closure that captured it is in use: make the \
                 closure `move`, or give the new value a name of its own"
            ));
        }
    }

    /// Whether a use of a variable's fields `used` can replace a shared reference among the fields
    /// `captured`, as the receiver of the method at `site` or by being a `&mut` itself.
    pub fn may_write(
        &mut self,
        at: At,
        variable: u32,
        [used, captured]: [&[&str]; 2],
        site: Option<u32>,
    ) -> bool {
        if !self.evaluate(at) {
            return false;
        }
        let mut path = vec![self.ty(variable).clone()];
        for name in captured {
            path.extend(field(&path[path.len() - 1], name));
        }
        let Some(reached @ [lent, ..]) = path.get(used.len()..) else {
            return false;
        };
        let is_unique = |ty: &Type| matches!(ty, Type::Ref(_, true));
        let is_shared = |ty: &Type| matches!(ty, Type::Ref(_, false));
        let holds_shared =
            |ty: &Type| is_shared(ty) || matches!(ty, Type::Ref(to, true) if is_shared(&to()));
        let can_write = match site.map(|site| &self.instance.sites[site as usize]) {
            Some(Site::Device(callee)) => {
                is_unique(&callee.params[0])
                    && (is_unique(lent) || callee.params[0].depth() > lent.depth())
            }
            Some(_) => false,
            None => is_unique(lent),
        };
        can_write && reached.iter().any(holds_shared)
    }
}

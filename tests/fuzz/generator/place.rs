//! Variables and their parts, indices, sub-slices, and references chosen at run time.

use super::{
    Generator, Scope, choose,
    types::{Ty, USIZE},
};

pub struct Place {
    pub text: String,
    pub ty: Ty,
    /// The variable that it is part of.
    pub root: String,
}

/// The steps from a value to one of its parts: a field's name, or `None` for an index. Each has the
/// type it leads to.
type Path = Vec<(Option<&'static str>, Ty)>;

fn paths(ty: &Ty, is_wanted: &dyn Fn(&Ty) -> bool) -> Vec<Path> {
    let fields = ty.fields().into_iter().map(|(name, ty)| (Some(name), ty));
    let steps = fields.chain(ty.element().map(|element| (None, element.clone())));
    let deeper = steps.flat_map(|step| {
        paths(&step.1, is_wanted)
            .into_iter()
            .map(move |rest| [vec![step.clone()], rest].concat())
    });
    is_wanted(ty)
        .then(Vec::new)
        .into_iter()
        .chain(deeper)
        .collect()
}

impl Generator {
    /// A place of a wanted type, more often one that was declared lately.
    pub fn place(
        &self,
        scope: &Scope,
        to_write: bool,
        is_wanted: impl Fn(&Ty) -> bool,
    ) -> Option<Place> {
        let usable = scope
            .variables
            .iter()
            .filter(|variable| variable.is_mutable || !to_write);
        let found: Vec<_> = usable
            .flat_map(|it| paths(&it.ty, &is_wanted).into_iter().map(move |p| (it, p)))
            .collect();
        let (variable, path) = found.get(
            self.below(found.len().max(1))
                .max(self.below(found.len().max(1))),
        )?;
        let mut place = Place {
            text: variable.name.clone(),
            ty: variable.ty.clone(),
            root: variable.name.clone(),
        };
        for (field, ty) in path {
            place.text += &field.map_or_else(
                || format!("[{}]", self.index(scope, &place)),
                |name| format!(".{name}"),
            );
            place.ty = ty.clone();
        }
        Some(place)
    }

    /// An array or a slice of integers.
    pub fn sequence(&self, scope: &Scope, to_write: bool) -> Option<Place> {
        self.place(scope, to_write, |ty| ty.element().is_some_and(Ty::is_int))
    }

    /// An index that is usually inside `sequence`.
    pub fn index(&self, scope: &Scope, sequence: &Place) -> String {
        let known = match sequence.ty {
            Ty::Array(_, len) => Some(len),
            _ => ["x", "out"].contains(&&*sequence.text).then_some(8),
        };
        if self.one_in(4) || !self.spend() {
            return self.below(known.unwrap_or(1)).to_string();
        }
        let value = self.limited(2, || {
            self.expr(&scope.freeze(|name| name == sequence.root).deeper(), &USIZE)
        });
        match known.map(|len| len + usize::from(self.dares())) {
            // Naming a longer place again could repeat its side effects.
            None => format!("{value} % {}.len()", sequence.root),
            Some(len) => choose!(self, {
                3u8 => format!("{value} % {len}"),
                1u8 => format!("{value} & {}", len - 1),
                1u8 => format!("{value}.min({})", len - 1),
                1u8 => format!("{} - {value} % {len}", len - 1),
            }),
        }
    }

    /// A part of `sequence`, usually not an empty one.
    pub fn sub_slice(&self, scope: &Scope, sequence: &Place) -> String {
        // The range is worked out while the sequence is borrowed, perhaps exclusively.
        let scope = &scope.without(&sequence.root);
        let text = &sequence.text;
        let index = || match sequence.ty {
            Ty::Array(..) => self.index(scope, sequence),
            _ if ["x", "out"].contains(&&**text) => self.index(scope, sequence),
            _ => "0".into(),
        };
        choose!(self, {
            3u8 => format!("{text}[{}..]", index()),
            2u8 => format!("{text}[..={}]", index()),
            self.dares() => format!("{text}[{}..{}]", index(), index()),
            1u8 => format!("{text}[..]"),
        })
    }

    /// A `&mut ty`, and the scope that is left while it lives.
    pub fn borrow(&self, scope: &Scope, ty: &Ty) -> Option<(String, Scope)> {
        let one = |scope: &Scope| match ty {
            Ty::Slice(element) => (self.place(scope, true, |ty| ty.element() == Some(element)))
                .map(|place| {
                    (
                        format!("&mut {}", self.sub_slice(scope, &place)),
                        place.root,
                    )
                }),
            _ => self
                .place(scope, true, |other| other == ty)
                .map(|place| (format!("&mut {}", place.text), place.root)),
        };
        let (first, root) = one(scope)?;
        if self.one_in(3) {
            return Some((first, scope.without(&root)));
        }
        let (second, other) = one(scope)?;
        let condition = self.limited(2, || self.expr(scope, &Ty::Bool));
        Some((
            format!("if {condition} {{ {first} }} else {{ {second} }}"),
            scope.without(&root).without(&other),
        ))
    }
}

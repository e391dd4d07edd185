//! Lvalues, the expressions that name storage: variables, their fields and elements, and
//! sub-slices. Also references to them that are chosen at run time.

use super::{
    Access, Generator, Scope, choose,
    types::{Ty, USIZE},
};

/// The length of a program's `x` and `out`, which is `library::WORDS`.
const ARGUMENT_LEN: usize = 8;

/// An expression that names storage, such as `v1.bytes[2]`.
pub struct Lvalue {
    pub text: String,
    pub ty: Ty,
    /// The variable that it is part of.
    pub root: String,
}

impl Lvalue {
    /// The length of a sequence, if the generator knows it.
    fn known_len(&self) -> Option<usize> {
        match self.ty {
            Ty::Array(_, len) => Some(len),
            _ if self.text == "x" || self.text == "out" => Some(ARGUMENT_LEN),
            _ => None,
        }
    }
}

/// An expression of a `&mut` type.
pub struct Borrow {
    pub text: String,
    /// The scope that is left while the reference lives.
    pub rest: Scope,
}

/// One step from a value to a part of it.
#[derive(Clone)]
struct Step {
    /// The name of a field, or `None` for an index.
    field: Option<&'static str>,
    /// The type of the part.
    ty: Ty,
}

/// Every path from a value of type `ty` to a part of a wanted type. The empty one is the whole.
fn paths(ty: &Ty, is_wanted: &dyn Fn(&Ty) -> bool) -> Vec<Vec<Step>> {
    let mut found = Vec::new();
    if is_wanted(ty) {
        found.push(Vec::new());
    }
    let fields = ty.fields().into_iter().map(|(name, ty)| Step {
        field: Some(name),
        ty,
    });
    let element = ty.element().cloned().map(|ty| Step { field: None, ty });
    for step in fields.chain(element) {
        for mut path in paths(&step.ty, is_wanted) {
            path.insert(0, step.clone());
            found.push(path);
        }
    }
    found
}

impl Generator {
    /// An lvalue of a wanted type, more often one that was declared lately.
    pub fn lvalue(
        &self,
        scope: &Scope,
        access: Access,
        is_wanted: impl Fn(&Ty) -> bool,
    ) -> Option<Lvalue> {
        let mut candidates = Vec::new();
        for variable in &scope.variables {
            if access == Access::Read || variable.access == Access::Write {
                let paths = paths(&variable.ty, &is_wanted);
                candidates.extend(paths.into_iter().map(|path| (variable, path)));
            }
        }
        let count = candidates.len().max(1);
        let later_of_two = self.below(count).max(self.below(count));
        let (variable, path) = candidates.get(later_of_two)?;
        let mut lvalue = Lvalue {
            text: variable.name.clone(),
            ty: variable.ty.clone(),
            root: variable.name.clone(),
        };
        for step in path {
            let suffix = match step.field {
                Some(name) => format!(".{name}"),
                None => format!("[{}]", self.index(scope, &lvalue)),
            };
            lvalue.text += &suffix;
            lvalue.ty = step.ty.clone();
        }
        Some(lvalue)
    }

    /// An array or a slice of integers.
    pub fn sequence(&self, scope: &Scope, access: Access) -> Option<Lvalue> {
        self.lvalue(scope, access, |ty| ty.element().is_some_and(Ty::is_int))
    }

    /// An index that is usually inside `sequence`.
    pub fn index(&self, scope: &Scope, sequence: &Lvalue) -> String {
        let known = sequence.known_len();
        if self.one_in(4) || !self.spend() {
            return self.below(known.unwrap_or(1)).to_string();
        }
        let inside = scope.freeze(|name| name == sequence.root).deeper();
        let value = self.limited(2, || self.expr(&inside, &USIZE));
        match known.map(|len| len + usize::from(self.may_panic())) {
            // Naming a longer lvalue again could repeat its side effects.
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
    pub fn sub_slice(&self, scope: &Scope, sequence: &Lvalue) -> String {
        // The range is worked out while the sequence is borrowed, perhaps exclusively.
        let scope = &scope.without(&sequence.root);
        let text = &sequence.text;
        let index = || match sequence.known_len() {
            Some(_) => self.index(scope, sequence),
            None => "0".into(),
        };
        choose!(self, {
            3u8 => format!("{text}[{}..]", index()),
            2u8 => format!("{text}[..={}]", index()),
            self.may_panic() => format!("{text}[{}..{}]", index(), index()),
            1u8 => format!("{text}[..]"),
        })
    }

    /// A `&mut ty`, most often one of two that a condition picks between.
    pub fn borrow(&self, scope: &Scope, ty: &Ty) -> Option<Borrow> {
        let first = self.borrowable(scope, ty)?;
        let rest = scope.without(&first.root);
        if self.one_in(3) {
            let text = format!("&mut {}", first.text);
            return Some(Borrow { text, rest });
        }
        let second = self.borrowable(scope, ty)?;
        let condition = self.limited(2, || self.expr(scope, &Ty::Bool));
        Some(Borrow {
            text: format!(
                "if {condition} {{ &mut {} }} else {{ &mut {} }}",
                first.text, second.text
            ),
            rest: rest.without(&second.root),
        })
    }

    /// A writable lvalue of type `ty`. A slice is a part of some sequence.
    fn borrowable(&self, scope: &Scope, ty: &Ty) -> Option<Lvalue> {
        let Ty::Slice(element) = ty else {
            return self.lvalue(scope, Access::Write, |other| other == ty);
        };
        let whole = self.lvalue(scope, Access::Write, |other| {
            other.element() == Some(element)
        })?;
        Some(Lvalue {
            text: self.sub_slice(scope, &whole),
            ty: ty.clone(),
            root: whole.root,
        })
    }
}

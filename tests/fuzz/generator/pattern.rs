//! Patterns, and the constructs that test them.

use super::{
    Access, Generator, Scope, Typed, choose,
    types::{I32, I64, Ty, U8, U16, U64},
};

impl Generator {
    /// An irrefutable pattern, whose names join `scope`.
    pub fn binding(&self, scope: &mut Scope, ty: &Ty) -> String {
        if let Ty::Tuple(first, second) = ty
            && !self.one_in(4)
        {
            return format!(
                "({}, {})",
                self.binding(scope, first),
                self.binding(scope, second)
            );
        }
        let name = self.name("p");
        scope.declare(&name, ty, Access::Read);
        name
    }

    /// A pattern that may fail, whose names join `scope`.
    pub fn pattern(&self, scope: &mut Scope, ty: &Ty) -> String {
        let mut part = |ty: &Ty| {
            choose!(self, {
                4u8 => self.binding(scope, ty),
                1u8 => "_".into(),
                2u8 => self.pattern(scope, ty),
            })
        };
        match ty {
            Ty::Int(_) => {
                let a = self.number(ty);
                let b = self.number(ty);
                let low = a.min(b);
                let high = a.max(b);
                choose!(self, {
                    1u8 => format!("({low} | {high})"),
                    2u8 => format!("{low}..={high}"),
                    low < high => format!("{low}..{high}"),
                    1u8 => format!("(..={high})"),
                    1u8 => format!("({low}..)"),
                    2u8 => format!("{} @ {low}..={high}", self.binding(scope, ty)),
                })
            }
            Ty::Bool => self.word("true false").into(),
            Ty::Tuple(first, second) => format!("({}, {})", part(first), part(second)),
            Ty::Array(element, _) => format!("[{}, .., {}]", part(element), part(element)),
            Ty::Option(_) if self.one_in(5) => "None".into(),
            Ty::Option(inner) => format!("Some({})", part(inner)),
            Ty::Record => format!(
                "Record {{ weight: {}, id: {}, .. }}",
                part(&I64),
                part(&U16)
            ),
            Ty::Shape => choose!(self, {
                1u8 => "(Shape::Empty | Shape::Line(..=0))".into(),
                2u8 => format!("Shape::Line({})", part(&I32)),
                2u8 => format!("Shape::Box {{ wide: {}, tall: {} }}", part(&U8), part(&U64)),
            }),
            Ty::Float(_) | Ty::Slice(_) => self.binding(scope, ty),
        }
    }

    /// A value to match, more often an enum or a variable than not.
    pub fn scrutinee(&self, scope: &Scope) -> Typed {
        let ty = choose!(self, {
            2u8 => {
                let in_scope = scope.variables.iter().map(|variable| variable.ty.clone());
                self.pick(&in_scope.chain([U8]).collect::<Vec<_>>())
            },
            1u8 => Ty::Option(self.integer().into()),
            1u8 => self.ty(),
        });
        let ty = if matches!(ty, Ty::Slice(_) | Ty::Float(_)) {
            Ty::Shape
        } else {
            ty
        };
        let text = self.limited(4, || self.expr(scope, &ty));
        Typed { text, ty }
    }

    /// The condition of an `if`, and the scope in which it holds.
    pub fn test(&self, scope: &Scope) -> (String, Scope) {
        let mut inside = scope.clone();
        if !self.one_in(4) {
            return (self.limited(4, || self.condition(&scope.deeper())), inside);
        }
        let value = self.scrutinee(scope);
        let pattern = self.pattern(&mut inside, &value.ty);
        let mut text = format!("let {pattern} = {}", value.text);
        if self.one_in(3) {
            text += &format!(" && {}", self.leaf(&inside, &Ty::Bool));
        }
        (text, inside)
    }

    /// A `match` that ends in a wildcard. `arm` makes what follows each `=>`.
    pub fn matching(&self, scope: &Scope, arm: impl Fn(&Scope) -> String) -> String {
        let value = self.scrutinee(scope);
        let mut text = format!("match {} {{\n", value.text);
        for _ in 0..1 + self.below(2) {
            let mut inside = scope.clone();
            text += &self.pattern(&mut inside, &value.ty);
            if self.one_in(3) {
                text += &format!(" if {}", self.expr(&inside.pure(), &Ty::Bool));
            }
            text += &format!(" => {},\n", self.limited(5, || arm(&inside)));
        }
        text + &format!("_ => {},\n}}", self.limited(3, || arm(scope)))
    }
}

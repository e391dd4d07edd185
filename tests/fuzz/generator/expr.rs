//! Expressions of any type. Each is atomic or in parentheses, so it can stand anywhere.

use super::{
    Generator, Label, Scope, choose,
    types::{I32, Ty, U8, U32, U64, USIZE},
};

/// Expressions nest no deeper than this, counting the blocks around them.
const MAX_DEPTH: usize = 6;

impl Generator {
    pub fn expr(&self, scope: &Scope, ty: &Ty) -> String {
        if self.below(MAX_DEPTH + 1) <= scope.depth || !self.spend() {
            return self.leaf(scope, ty);
        }
        let scope = &scope.deeper();
        let special = choose!(self, {
            24u8 => None,
            2u8 => Some(self.conditional(scope, ty)),
            2u8 => Some(format!("({})", self.matching(scope, |scope| self.expr(scope, ty)).replace('\n', " "))),
            2u8 => Some(self.block_value(scope, ty)),
            12u8 => self.call(scope, ty),
            2u8 => Some(self.unwrapped(scope, ty)),
        });
        special.unwrap_or_else(|| match ty {
            Ty::Int(_) => self.integer_expr(scope, ty),
            Ty::Float(_) => self.float_expr(scope, ty),
            Ty::Bool => self.condition(scope),
            Ty::Option(inner) => self.option(scope, inner),
            Ty::Tuple(first, second) if first.is_int() && **second == Ty::Bool => {
                format!(
                    "{}.overflowing_{}({})",
                    self.expr(scope, first),
                    self.word("add sub mul"),
                    self.expr(scope, first)
                )
            }
            Ty::Array(element, len) if self.one_in(2) => self.array(scope, element, *len),
            Ty::Record if self.one_in(2) => {
                let (name, ty) = self.pick(&ty.fields());
                format!(
                    "(Record {{ {name}: {}, ..{} }})",
                    self.expr(scope, &ty),
                    self.expr(scope, &Ty::Record)
                )
            }
            _ => self.construct(ty, &|ty| self.expr(scope, ty)),
        })
    }

    pub fn leaf(&self, scope: &Scope, ty: &Ty) -> String {
        let is_number = matches!(ty, Ty::Int(_) | Ty::Float(_));
        if is_number && self.one_in(6) {
            return self.literal(ty);
        }
        if let Some(place) = self
            .place(scope, false, |other| other == ty)
            .filter(|_| !self.one_in(6))
        {
            return place.text;
        }
        if !is_number && *ty != Ty::Bool {
            return self.construct(ty, &|ty| self.leaf(scope, ty));
        }
        match self.place(scope, false, Ty::is_int) {
            Some(place) if is_number => format!("({} as {ty})", place.text),
            Some(place) => format!(
                "({} {} {})",
                place.text,
                self.word("< > <= >= !="),
                self.literal(&place.ty)
            ),
            None if is_number => self.literal(ty),
            None => self.word("true false").into(),
        }
    }

    fn construct(&self, ty: &Ty, part: &dyn Fn(&Ty) -> String) -> String {
        match ty {
            Ty::Tuple(first, second) => format!("({}, {})", part(first), part(second)),
            Ty::Array(element, len) if self.one_in(3) => format!("[{}; {len}]", part(element)),
            Ty::Array(element, len) => format!(
                "[{}]",
                (0..*len)
                    .map(|_| part(element))
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            Ty::Option(inner) if self.one_in(4) => format!("None::<{inner}>"),
            Ty::Option(inner) => format!("Some({})", part(inner)),
            Ty::Record => {
                // Fields are evaluated as they are written, not as they are declared.
                let mut fields = ty.fields();
                fields.rotate_left(self.below(3));
                let fields: Vec<_> = fields
                    .iter()
                    .map(|(name, ty)| format!("{name}: {}", part(ty)))
                    .collect();
                format!("(Record {{ {} }})", fields.join(", "))
            }
            _ => choose!(self, {
                1u8 => "Shape::Empty".into(),
                1u8 => format!("Shape::Line({})", part(&I32)),
                1u8 => format!("(Shape::Box {{ tall: {}, wide: {} }})", part(&U64), part(&U8)),
                3u8 => format!("Shape::of({})", part(&U32)),
            }),
        }
    }

    fn conditional(&self, scope: &Scope, ty: &Ty) -> String {
        let (condition, inside) = self.test(scope);
        format!(
            "(if {condition} {{ {} }} else {{ {} }})",
            self.expr(&inside, ty),
            self.expr(scope, ty)
        )
    }

    /// A block with side effects, which may be left early with a value.
    fn block_value(&self, scope: &Scope, ty: &Ty) -> String {
        let mut scope = scope.clone();
        let mut prefix = String::new();
        if self.one_in(3) {
            let name = self.name("'b");
            scope.labels.push(Label {
                name: name.clone(),
                is_loop: false,
                value: Some(ty.clone()),
            });
            prefix = format!("{name}: ");
        }
        let exit = if prefix.is_empty() {
            String::new()
        } else {
            self.exit(&scope)
        };
        let body = self.statements(&mut scope, 1);
        format!("({prefix}{{ {exit}{body}{} }})", self.expr(&scope, ty)).replace('\n', " ")
    }

    fn call(&self, scope: &Scope, ty: &Ty) -> Option<String> {
        let fits = |result: &Ty| result == ty || result.is_int() && ty.is_int();
        let name = &scope
            .functions
            .iter()
            .rfind(|function| fits(&function.result))?
            .name;
        let (text, result) = self.invoke(scope, name);
        Some(if result == *ty {
            text
        } else {
            format!("({text} as {ty})")
        })
    }

    /// A call of the function `name`, and its type.
    pub fn invoke(&self, scope: &Scope, name: &str) -> (String, Ty) {
        let mut scope = scope.deeper();
        let function = scope.functions.remove(
            scope
                .functions
                .iter()
                .position(|it| it.name == name)
                .unwrap(),
        );
        let mut arguments: Vec<_> = function
            .params
            .iter()
            .map(|ty| self.expr(&scope, ty))
            .collect();
        arguments.extend(function.borrows.map(|ty| {
            match (self.borrow(&scope, &ty), ty.element()) {
                (Some((reference, _)), _) => reference,
                (None, Some(element)) => format!("&mut [{}; 3]", self.leaf(&scope, element)),
                (None, None) => format!("&mut {{ {} }}", self.leaf(&scope, &ty)),
            }
        }));
        (format!("{name}({})", arguments.join(", ")), function.result)
    }

    /// A closure from `param` to `result`. It borrows only what is frozen in `scope`.
    pub fn lambda(&self, scope: &Scope, param: &Ty, result: &Ty) -> String {
        let mut inside = scope.closure();
        format!(
            "|{}| {}",
            self.binding(&mut inside, param),
            self.expr(&inside, result)
        )
    }

    fn unwrapped(&self, scope: &Scope, ty: &Ty) -> String {
        let option = |ty: &Ty| self.expr(scope, &Ty::Option(ty.clone().into()));
        let inner = self.integer();
        choose!(self, {
            self.dares() => format!("{}.unwrap()", option(ty)),
            2u8 => format!("{}.unwrap_or({})", option(ty), self.expr(scope, ty)),
            1u8 => {
                let source = option(&inner);
                let default = self.expr(scope, ty);
                format!("{source}.map_or({default}, {})", self.lambda(&scope.pure(), &inner, ty))
            },
            matches!(scope.returns, Some(Ty::Option(_))) => format!("{}?", option(ty)),
        })
    }

    fn option(&self, scope: &Scope, inner: &Ty) -> String {
        let ty = Ty::Option(inner.clone().into());
        let other = self.integer();
        let pure = &scope.pure();
        let value = || self.expr(scope, inner);
        let this = || self.expr(scope, &ty);
        let source = || self.expr(scope, &Ty::Option(other.clone().into()));
        let for_integers = |weight: u8| weight * u8::from(inner.is_int());
        choose!(self, {
            for_integers(5) =>
                format!("{}.checked_{}({})", value(), self.word("add sub mul div rem rem_euclid"), value()),
            for_integers(1) =>
                format!("{}.checked_{}({} % 70)", value(), self.word("shl shr pow"), self.expr(scope, &U32)),
            for_integers(2) => self.search(pure, inner),
            for_integers(2) => match self.place(pure, false, |ty| ty.element() == Some(inner)) {
                Some(sequence) => format!("{}.get({} % 9).copied()", sequence.text, self.expr(pure, &USIZE)),
                None => format!("{}.checked_neg()", value()),
            },
            2u8 => format!("{}.then_some({})", self.expr(scope, &Ty::Bool), value()),
            1u8 => format!("{}.then(|| {})", self.expr(scope, &Ty::Bool), self.expr(pure, inner)),
            1u8 => format!("{}.{}({})", this(), self.word("or xor and"), this()),
            1u8 => format!("{}.map({})", source(), self.lambda(pure, &other, inner)),
            1u8 => format!("{}.and_then({})", source(), self.lambda(pure, &other, &ty)),
            1u8 => self.place(scope, true, |other| *other == ty).map_or_else(this, |it| format!("{}.take()", it.text)),
        })
    }

    fn array(&self, scope: &Scope, element: &Ty, len: usize) -> String {
        let other = self.integer();
        let pure = &scope.pure();
        if self.one_in(2) {
            return format!(
                "std::array::from_fn::<_, {len}, _>({})",
                self.lambda(pure, &USIZE, element)
            );
        }
        let source = self.expr(scope, &Ty::Array(other.clone().into(), len));
        format!("{source}.map({})", self.lambda(pure, &other, element))
    }

    pub fn condition(&self, scope: &Scope) -> String {
        let ty = self.integer();
        let order = self.word("< <= > >= == != < >");
        let number = || self.expr(scope, &ty);
        let flag = || self.expr(scope, &Ty::Bool);
        let float = self.float();
        let any = self.ty();
        let pure = &scope.pure();
        choose!(self, {
            6u8 => format!("({} {order} {})", number(), number()),
            3u8 => format!("({} {order} {})", number(), self.literal(&ty)),
            2u8 => format!("({} & {} {} 0)", number(), self.word("1 3 7 6"), self.word("== !=")),
            4u8 => format!("({} {} {})", flag(), self.word("&& || && || & | ^ == <"), flag()),
            1u8 => format!("(!{})", flag()),
            2u8 => format!("({} {order} {})", self.expr(scope, &float), self.expr(scope, &float)),
            1u8 => format!("({} {} {})", self.expr(pure, &any), self.word("== !="), self.expr(pure, &any)),
            1u8 => format!("matches!({}, {})", self.expr(scope, &any), self.pattern(&mut scope.clone(), &any)),
            1u8 => {
                let (chain, item) = self.chain(pure);
                format!("{chain}.{}({})", self.word("any all"), self.lambda(pure, &item, &Ty::Bool))
            },
        })
    }
}

//! Expressions of any type. Each is atomic or in parentheses, so it can stand anywhere.

use super::{
    Access, Generator, Label, Scope, Typed, choose,
    types::{I32, Ty, U8, U32, U64, USIZE},
};

/// Expressions nest no deeper than this, counting the blocks around them.
const MAX_DEPTH: usize = 6;

/// The text of a closure, in parts.
pub struct Lambda {
    pub pattern: String,
    pub body: String,
}

impl Lambda {
    /// The closure for a method that passes it a reference, as `filter` does.
    pub fn by_reference(&self) -> String {
        format!("|&{}| {}", self.pattern, self.body)
    }
}

impl std::fmt::Display for Lambda {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "|{}| {}", self.pattern, self.body)
    }
}

impl Generator {
    pub fn expr(&self, scope: &Scope, ty: &Ty) -> String {
        if self.below(MAX_DEPTH + 1) <= scope.depth || !self.spend() {
            return self.leaf(scope, ty);
        }
        let scope = &scope.deeper();
        // These forms suit any type. Most expressions take a form of their own type instead.
        let generic = choose!(self, {
            24u8 => None,
            2u8 => Some(self.conditional(scope, ty)),
            2u8 => {
                let text = self.matching(scope, |inside| self.expr(inside, ty));
                Some(format!("({})", text.replace('\n', " ")))
            },
            2u8 => Some(self.block_value(scope, ty)),
            12u8 => self.call(scope, ty),
            2u8 => Some(self.unwrapped(scope, ty)),
        });
        generic.unwrap_or_else(|| match ty {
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

    /// An expression that costs next to no fuel: an lvalue, a literal, or a value made of those.
    pub fn leaf(&self, scope: &Scope, ty: &Ty) -> String {
        let is_number = matches!(ty, Ty::Int(_) | Ty::Float(_));
        if is_number && self.one_in(6) {
            return self.literal(ty);
        }
        if let Some(lvalue) = self
            .lvalue(scope, Access::Read, |other| other == ty)
            .filter(|_| !self.one_in(6))
        {
            return lvalue.text;
        }
        if !is_number && *ty != Ty::Bool {
            return self.construct(ty, &|ty| self.leaf(scope, ty));
        }
        match self.lvalue(scope, Access::Read, Ty::is_int) {
            Some(lvalue) if is_number => format!("({} as {ty})", lvalue.text),
            Some(lvalue) => format!(
                "({} {} {})",
                lvalue.text,
                self.word("< > <= >= !="),
                self.literal(&lvalue.ty)
            ),
            None if is_number => self.literal(ty),
            None => self.word("true false").into(),
        }
    }

    /// A tuple, an array, a struct or an enum, whose fields `part` makes.
    fn construct(&self, ty: &Ty, part: &dyn Fn(&Ty) -> String) -> String {
        match ty {
            Ty::Tuple(first, second) => format!("({}, {})", part(first), part(second)),
            Ty::Array(element, len) if self.one_in(3) => format!("[{}; {len}]", part(element)),
            Ty::Array(element, len) => {
                let elements: Vec<_> = (0..*len).map(|_| part(element)).collect();
                format!("[{}]", elements.join(", "))
            }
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
        let mut exit = String::new();
        if self.one_in(3) {
            let name = self.name("'b");
            scope.labels.push(Label {
                name: name.clone(),
                is_loop: false,
                value: Some(ty.clone()),
            });
            prefix = format!("{name}: ");
            exit = self.exit(&scope);
        }
        let body = self.statements(&mut scope, 1);
        format!("({prefix}{{ {exit}{body}{} }})", self.expr(&scope, ty)).replace('\n', " ")
    }

    /// A call of the newest function whose result is a `ty` or can be cast to one.
    fn call(&self, scope: &Scope, ty: &Ty) -> Option<String> {
        let fits = |result: &Ty| result == ty || result.is_int() && ty.is_int();
        let function = scope
            .functions
            .iter()
            .rfind(|function| fits(&function.result))?;
        let call = self.invoke(scope, &function.name);
        Some(if call.ty == *ty {
            call.text
        } else {
            format!("({} as {ty})", call.text)
        })
    }

    /// A call of the function `name`.
    pub fn invoke(&self, scope: &Scope, name: &str) -> Typed {
        let mut scope = scope.deeper();
        // A closure is borrowed by its call, so its arguments cannot call it too.
        let position = scope.functions.iter().position(|it| it.name == name);
        let function = scope.functions.remove(position.unwrap());
        let mut arguments: Vec<_> = function
            .params
            .iter()
            .map(|ty| self.expr(&scope, ty))
            .collect();
        if let Some(ty) = &function.borrows {
            arguments.push(self.mutable_argument(&scope, ty));
        }
        Typed {
            text: format!("{name}({})", arguments.join(", ")),
            ty: function.result,
        }
    }

    /// A `&mut ty`, which refers to a temporary if no variable will do.
    fn mutable_argument(&self, scope: &Scope, ty: &Ty) -> String {
        if let Some(borrow) = self.borrow(scope, ty) {
            return borrow.text;
        }
        match ty.element() {
            Some(element) => format!("&mut [{}; 3]", self.leaf(scope, element)),
            None => format!("&mut {{ {} }}", self.leaf(scope, ty)),
        }
    }

    /// A closure from `param` to `result`. It borrows only what is frozen in `scope`.
    pub fn lambda(&self, scope: &Scope, param: &Ty, result: &Ty) -> Lambda {
        let mut inside = scope.closure();
        let pattern = self.binding(&mut inside, param);
        let body = self.expr(&inside, result);
        Lambda { pattern, body }
    }

    /// A `ty` that is taken out of an `Option`.
    fn unwrapped(&self, scope: &Scope, ty: &Ty) -> String {
        let option = |ty: &Ty| self.expr(scope, &Ty::Option(ty.clone().into()));
        let inner = self.integer();
        choose!(self, {
            self.may_panic() => format!("{}.unwrap()", option(ty)),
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
            for_integers(5) => {
                let left = value();
                let operation = self.word("add sub mul div rem rem_euclid");
                format!("{left}.checked_{operation}({})", value())
            },
            for_integers(1) => {
                let left = value();
                let operation = self.word("shl shr pow");
                format!("{left}.checked_{operation}({} % 70)", self.expr(scope, &U32))
            },
            for_integers(2) => self.search(pure, inner),
            for_integers(2) => {
                match self.lvalue(pure, Access::Read, |ty| ty.element() == Some(inner)) {
                    Some(sequence) => {
                        let index = self.expr(pure, &USIZE);
                        format!("{}.get({index} % 9).copied()", sequence.text)
                    }
                    None => format!("{}.checked_neg()", value()),
                }
            },
            2u8 => format!("{}.then_some({})", self.expr(scope, &Ty::Bool), value()),
            1u8 => format!("{}.then(|| {})", self.expr(scope, &Ty::Bool), self.expr(pure, inner)),
            1u8 => format!("{}.{}({})", this(), self.word("or xor and"), this()),
            1u8 => format!("{}.map({})", source(), self.lambda(pure, &other, inner)),
            1u8 => format!("{}.and_then({})", source(), self.lambda(pure, &other, &ty)),
            1u8 => match self.lvalue(scope, Access::Write, |other| *other == ty) {
                Some(lvalue) => format!("{}.take()", lvalue.text),
                None => this(),
            },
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
            1u8 => {
                let left = self.expr(pure, &any);
                format!("({left} {} {})", self.word("== !="), self.expr(pure, &any))
            },
            1u8 => {
                let value = self.expr(scope, &any);
                format!("matches!({value}, {})", self.pattern(&mut scope.clone(), &any))
            },
            1u8 => {
                let chain = self.chain(pure);
                let method = self.word("any all");
                let predicate = self.lambda(pure, &chain.item, &Ty::Bool);
                format!("{}.{method}({predicate})", chain.text)
            },
        })
    }
}

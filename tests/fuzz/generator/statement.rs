//! Statements: declarations, assignments, branches, jumps, and blocks that hold a borrow.

use super::{
    Access, Function, Generator, Scope, choose,
    lvalue::Borrow,
    types::{Ty, digest},
};

/// Statements that hold others nest no deeper than this.
const MAX_DEPTH: usize = 4;

impl Generator {
    /// Whole lines, whose declarations join `scope`.
    pub fn statements(&self, scope: &mut Scope, count: usize) -> String {
        (0..count).map(|_| self.statement(scope)).collect()
    }

    fn statement(&self, scope: &mut Scope) -> String {
        if !self.spend() {
            return self.assignment(scope);
        }
        let nested = |weight: u8| weight * u8::from(scope.depth < MAX_DEPTH && self.fuel.get() > 2);
        choose!(self, {
            if scope.depth == 0 { 7u8 } else { 3 } => self.declaration(scope),
            6u8 => self.limited(7, || self.assignment(scope)),
            if scope.labels.is_empty() { 1u8 } else { 6 } => self.exit(scope),
            2u8 => self.limited(4, || self.shuffle(scope)),
            5 * u8::from(!scope.functions.is_empty()) => self.call_statement(scope),
            self.one_in(3) => self.assertion(scope),
            nested(3) => self.branch(scope),
            nested(2) => self.match_statement(scope),
            nested(5) => self.for_loop(scope),
            nested(4) => self.counted_loop(scope),
            nested(3) => self.borrowing(scope),
            nested(1) => self.closure(scope),
        })
    }

    fn assertion(&self, scope: &Scope) -> String {
        let condition = self.condition(&scope.deeper());
        let alternative = self.leaf(scope, &Ty::Bool);
        format!("assert!({condition} || {alternative});\n")
    }

    fn match_statement(&self, scope: &Scope) -> String {
        let arm = |inside: &Scope| format!("{{ {}}}", self.assignment(inside).replace('\n', " "));
        self.matching(scope, arm) + "\n"
    }

    /// The lines of a block. It ends by using what was declared last.
    pub fn body(&self, scope: &Scope) -> String {
        let mut scope = scope.deeper();
        let count = self.below(3).min(self.fuel.get() as usize);
        let lines = self.statements(&mut scope, count);
        lines + &self.limited(3, || self.observe(&scope))
    }

    /// Mixes the newest variable into some integer.
    fn observe(&self, scope: &Scope) -> String {
        let newest = scope
            .variables
            .iter()
            .rfind(|variable| !matches!(variable.ty, Ty::Slice(_)));
        let Some(newest) = newest else {
            return String::new();
        };
        self.accumulate(&scope.without(&newest.name), &newest.name, &newest.ty)
    }

    /// Adds a value to some integer.
    fn accumulate(&self, scope: &Scope, value: &str, ty: &Ty) -> String {
        match self.lvalue(scope, Access::Write, Ty::is_int) {
            Some(lvalue) => format!(
                "{} {}= {};\n",
                lvalue.text,
                self.word("+ - ^"),
                digest(value, ty, &lvalue.ty)
            ),
            None => format!("let _ = {value};\n"),
        }
    }

    fn call_statement(&self, scope: &Scope) -> String {
        let call = self.limited(5, || self.invoke(scope, &self.pick(&scope.functions).name));
        self.accumulate(scope, &call.text, &call.ty)
    }

    fn declaration(&self, scope: &mut Scope) -> String {
        if self.one_in(5)
            && let Some(jump) = self.jump(scope)
            && (!scope.labels.is_empty() || self.one_in(3))
        {
            let value = self.scrutinee(scope);
            let pattern = self.pattern(scope, &value.ty);
            return format!("let {pattern} = {} else {{ {jump} }};\n", value.text);
        }
        let name = self.name("v");
        let ty = self.ty();
        let value = self.limited(8, || self.expr(scope, &ty));
        scope.declare(&name, &ty, Access::Write);
        format!("let mut {name} = {value};\n")
    }

    pub fn assignment(&self, scope: &Scope) -> String {
        let Some(lvalue) = self.lvalue(scope, Access::Write, |ty| !matches!(ty, Ty::Slice(_)))
        else {
            return String::new();
        };
        let ty = &lvalue.ty;
        let is_int = lvalue.ty.is_int();
        let (operator, value) = choose!(self, {
            2u8 => ("", self.expr(scope, ty)),
            6 * u8::from(is_int) => (self.word("+ + - - ^ ^ * | &"), self.expr(scope, ty)),
            is_int => (self.word("/ %"), self.divisor(scope, ty)),
            is_int => (self.word("<< >>"), self.shift_amount(scope, ty)),
            matches!(ty, Ty::Float(_)) => (self.word("+ -"), self.expr(scope, ty)),
        });
        format!("{} {operator}= {value};\n", lvalue.text)
    }

    /// Moves values about: within a sequence, or between two places.
    fn shuffle(&self, scope: &Scope) -> String {
        if let Some(sequence) = self
            .sequence(scope, Access::Write)
            .filter(|_| self.one_in(2))
        {
            let rest = &scope.without(&sequence.root);
            let part = self.sub_slice(scope, &sequence);
            return choose!(self, {
                matches!(sequence.ty, Ty::Array(..)) => {
                    let index = || self.index(rest, &sequence);
                    format!("{}.swap({}, {});\n", sequence.text, index(), index())
                },
                1u8 => format!("{part}.reverse();\n"),
                2 * u8::from(sequence.ty.element().is_some_and(Ty::is_int)) => {
                    // An unstable sort by a key would leave the order of ties open.
                    let sort = self.pick(&[
                        "sort_unstable()",
                        "sort_unstable_by(|x, y| y.cmp(x))",
                        "sort_by_key(|x| x & 3)",
                    ]);
                    format!("{part}.{sort};\n")
                },
                matches!(sequence.ty, Ty::Array(..)) => {
                    let method = self.word("rotate_left rotate_right");
                    format!("{}.{method}({});\n", sequence.text, self.index(rest, &sequence))
                },
                1u8 => {
                    let value = self.expr(rest, sequence.ty.element().unwrap());
                    format!("{part}.fill({value});\n")
                },
            });
        }
        let Some(a) = self.lvalue(scope, Access::Write, |ty| !matches!(ty, Ty::Slice(_))) else {
            return String::new();
        };
        match self.lvalue(&scope.without(&a.root), Access::Write, |ty| *ty == a.ty) {
            Some(b) if self.one_in(2) => {
                format!("std::mem::swap(&mut {}, &mut {});\n", a.text, b.text)
            }
            Some(b) => {
                let first = self.expr(scope, &a.ty);
                let second = self.expr(scope, &a.ty);
                format!("({}, {}) = ({first}, {second});\n", a.text, b.text)
            }
            None => self.assignment(scope),
        }
    }

    /// A `break`, a `continue` or a `return`, if there is anywhere to go.
    pub fn jump(&self, scope: &Scope) -> Option<String> {
        let value = |ty: &Ty| self.limited(2, || self.expr(scope, ty));
        if scope.labels.is_empty() || scope.returns.is_some() && self.one_in(8) {
            return Some(format!("return {}", value(scope.returns.as_ref()?)));
        }
        let position = self.below(scope.labels.len());
        let label = &scope.labels[position];
        let is_implied = label.is_loop && position + 1 == scope.labels.len() && self.one_in(2);
        let name = if is_implied { "" } else { &label.name };
        Some(if label.is_loop && self.one_in(2) {
            format!("continue {name}")
        } else {
            let value = label.value.as_ref().map(value).unwrap_or_default();
            format!("break {name} {value}")
        })
    }

    /// A conditional jump, or nothing if there is nowhere to go.
    pub fn exit(&self, scope: &Scope) -> String {
        let (condition, inside) = self.test(scope);
        match self.jump(&inside.deeper()) {
            Some(jump) => format!("if {condition} {{ {jump}; }}\n"),
            None => String::new(),
        }
    }

    fn branch(&self, scope: &Scope) -> String {
        let (condition, inside) = self.test(scope);
        let then = self.body(&inside);
        let otherwise = if self.one_in(2) {
            format!("}} else {{\n{}", self.body(scope))
        } else {
            String::new()
        };
        format!("if {condition} {{\n{then}{otherwise}}}\n")
    }

    /// A block in which a reference lives.
    fn borrowing(&self, scope: &Scope) -> String {
        let ty = match self
            .lvalue(scope, Access::Write, |_| true)
            .map(|lvalue| lvalue.ty)
        {
            Some(Ty::Array(element, _)) if element.is_int() => Ty::Slice(element),
            Some(ty) => ty,
            None => return String::new(),
        };
        let Some(Borrow { text, rest }) = self.limited(5, || self.borrow(scope, &ty)) else {
            return String::new();
        };
        let name = self.name("r");
        let inside = rest.with(&format!("(*{name})"), &ty, Access::Write);
        let write = match &ty {
            Ty::Slice(element) => {
                format!("{name}[{name}.len() / 2] = {}", self.leaf(&rest, element))
            }
            _ if ty.is_int() => format!("*{name} += {}", self.leaf(&rest, &ty)),
            _ => format!("*{name} = {}", self.leaf(&rest, &ty)),
        };
        let body = self.body(&inside);
        format!("{{\nlet {name} = {text};\n{body}{write};\n}}\n")
    }

    /// A block in which a closure lives, which changes one variable and reads some others.
    fn closure(&self, scope: &Scope) -> String {
        let Some(state) = self.lvalue(&scope.deeper(), Access::Write, Ty::is_int) else {
            return String::new();
        };
        let captured = scope
            .variables
            .iter()
            .find(|variable| variable.name == state.root)
            .unwrap();
        let mut rest = scope
            .without(&state.root)
            .freeze(|name| name != "out" && self.one_in(3));
        let name = self.name("f");
        let param = self.name("p");
        let param_ty = self.integer();
        let result = self.ty();
        let mut inside = rest
            .closure()
            .with(&captured.name, &captured.ty, Access::Write)
            .with(&param, &param_ty, Access::Read);
        inside.returns = Some(result.clone());
        let body = self.limited(8, || self.body(&inside) + &self.expr(&inside, &result));
        let definition =
            format!("let mut {name} = |{param}: {param_ty}| -> {result} {{\n{body}\n}};\n");
        rest.functions.push(Function {
            name,
            params: vec![param_ty],
            borrows: None,
            result,
            is_fn_mut: true,
        });
        format!(
            "{{\n{definition}{}{}}}\n",
            self.call_statement(&rest),
            self.body(&rest)
        )
    }
}

//! Statements: declarations, assignments, branches, loops, jumps, and blocks that hold a borrow.

use super::{
    Function, Generator, Label, Scope, choose,
    types::{Ty, U32, USIZE, digest},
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
            self.one_in(3) =>
                format!("assert!({} || {});\n", self.condition(&scope.deeper()), self.leaf(scope, &Ty::Bool)),
            nested(3) => self.branch(scope),
            nested(2) =>
                self.matching(scope, |inside| format!("{{ {}}}", self.assignment(inside).replace('\n', " "))) + "\n",
            nested(5) => self.for_loop(scope),
            nested(4) => self.counted_loop(scope),
            nested(3) => self.borrowing(scope),
            nested(1) => self.closure(scope),
        })
    }

    /// The lines of a block. It ends by using what was declared last.
    fn body(&self, scope: &Scope) -> String {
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
        newest.map_or_else(String::new, |it| {
            self.accumulate(&scope.without(&it.name), &it.name, &it.ty)
        })
    }

    /// Adds a value to some integer.
    fn accumulate(&self, scope: &Scope, value: &str, ty: &Ty) -> String {
        match self.place(scope, true, Ty::is_int) {
            Some(place) => format!(
                "{} {}= {};\n",
                place.text,
                self.word("+ - ^"),
                digest(value, ty, &place.ty)
            ),
            None => format!("let _ = {value};\n"),
        }
    }

    fn call_statement(&self, scope: &Scope) -> String {
        let (call, ty) = self.limited(5, || self.invoke(scope, &self.pick(&scope.functions).name));
        self.accumulate(scope, &call, &ty)
    }

    fn declaration(&self, scope: &mut Scope) -> String {
        if self.one_in(5)
            && let Some(jump) = self
                .jump(scope)
                .filter(|_| !scope.labels.is_empty() || self.one_in(3))
        {
            let (value, ty) = self.scrutinee(scope);
            return format!(
                "let {} = {value} else {{ {jump} }};\n",
                self.pattern(scope, &ty)
            );
        }
        let name = self.name("v");
        let ty = self.ty();
        let text = format!(
            "let mut {name} = {};\n",
            self.limited(8, || self.expr(scope, &ty))
        );
        scope.declare(&name, &ty, true);
        text
    }

    pub fn assignment(&self, scope: &Scope) -> String {
        let Some(place) = self.place(scope, true, |ty| !matches!(ty, Ty::Slice(_))) else {
            return String::new();
        };
        let ty = &place.ty;
        let is_int = place.ty.is_int();
        let (operator, value) = choose!(self, {
            2u8 => ("", self.expr(scope, ty)),
            6 * u8::from(is_int) => (self.word("+ + - - ^ ^ * | &"), self.expr(scope, ty)),
            is_int => (self.word("/ %"), self.divisor(scope, ty)),
            is_int => (self.word("<< >>"), self.shift_amount(scope, ty)),
            matches!(ty, Ty::Float(_)) => (self.word("+ -"), self.expr(scope, ty)),
        });
        format!("{} {operator}= {value};\n", place.text)
    }

    /// Moves values about: within a sequence, or between two places.
    fn shuffle(&self, scope: &Scope) -> String {
        if let Some(sequence) = self.sequence(scope, true).filter(|_| self.one_in(2)) {
            let rest = &scope.without(&sequence.root);
            let part = self.sub_slice(scope, &sequence);
            return choose!(self, {
                matches!(sequence.ty, Ty::Array(..)) => {
                    let index = || self.index(rest, &sequence);
                    format!("{}.swap({}, {});\n", sequence.text, index(), index())
                },
                1u8 => format!("{part}.reverse();\n"),
                1u8 => format!("{part}.fill({});\n", self.expr(rest, sequence.ty.element().unwrap())),
            });
        }
        let Some(a) = self.place(scope, true, |ty| !matches!(ty, Ty::Slice(_))) else {
            return String::new();
        };
        match self.place(&scope.without(&a.root), true, |ty| *ty == a.ty) {
            Some(b) if self.one_in(2) => {
                format!("std::mem::swap(&mut {}, &mut {});\n", a.text, b.text)
            }
            Some(b) => {
                format!(
                    "({}, {}) = ({}, {});\n",
                    a.text,
                    b.text,
                    self.expr(scope, &a.ty),
                    self.expr(scope, &a.ty)
                )
            }
            None => self.assignment(scope),
        }
    }

    /// A `break`, a `continue` or a `return`, if there is anywhere to go.
    pub fn jump(&self, scope: &Scope) -> Option<String> {
        let value = |ty: &Option<Ty>| {
            ty.as_ref()
                .map_or_else(String::new, |ty| self.limited(2, || self.expr(scope, ty)))
        };
        if scope.labels.is_empty() || scope.returns.is_some() && self.one_in(8) {
            return scope
                .returns
                .is_some()
                .then(|| format!("return {}", value(&scope.returns)));
        }
        let position = self.below(scope.labels.len());
        let label = &scope.labels[position];
        let is_implied = label.is_loop && position + 1 == scope.labels.len() && self.one_in(2);
        let name = if is_implied { "" } else { &label.name };
        Some(if label.is_loop && self.one_in(2) {
            format!("continue {name}")
        } else {
            format!("break {name} {}", value(&label.value))
        })
    }

    pub fn exit(&self, scope: &Scope) -> String {
        let (condition, inside) = self.test(scope);
        self.jump(&inside.deeper())
            .map_or_else(String::new, |jump| {
                format!("if {condition} {{ {jump}; }}\n")
            })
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

    /// Returns a new loop's label, and the scope inside it.
    pub fn enter_loop(&self, scope: &Scope, value: Option<Ty>) -> (String, Scope) {
        let name = self.name("'l");
        let mut inside = scope.clone();
        inside.labels.push(Label {
            name: name.clone(),
            is_loop: true,
            value,
        });
        (name, inside)
    }

    fn for_loop(&self, scope: &Scope) -> String {
        let scope = &scope.freeze(|name| name != "out" && self.one_in(3));
        let (label, mut inside) = self.enter_loop(scope, None);
        let name = self.name("i");
        let sequence = self.sequence(scope, true).filter(|_| self.one_in(3));
        let (attribute, pattern, items) = match sequence {
            Some(sequence) if sequence.text == sequence.root && self.one_in(2) => {
                inside.declare(&name, &USIZE, false);
                let start = self.below(2);
                let step = self.word("+0 +0 +0 /2 ^1 +1");
                let text = &sequence.text;
                let ty = sequence.ty.element().unwrap();
                let update = format!(
                    "{text}[{name} {step}] += {};\n",
                    self.limited(3, || self.expr(&inside, ty))
                );
                let guard = format!(
                    "if {name} {step} < {text}.len() {{ {} }}\n",
                    update.trim_end()
                );
                return format!(
                    "{label}: for {name} in {start}..{text}.len() {{\n{guard}{}}}\n",
                    self.body(&inside)
                );
            }
            Some(sequence) => {
                inside = inside.without(&sequence.root).with(
                    &format!("(*{name})"),
                    sequence.ty.element().unwrap(),
                    true,
                );
                let adapter = self.word(
                    ".iter_mut() .iter_mut().rev() .iter_mut().skip(1) .iter_mut().step_by(2)",
                );
                ("", name, self.sub_slice(scope, &sequence) + adapter)
            }
            None if self.one_in(5) => {
                let ty = self.integer();
                inside.declare(&name, &ty, false);
                ("#[unroll] ", name, format!("0..{}{ty}", 2 + self.below(2)))
            }
            None => {
                let (chain, item) = self.limited(6, || self.chain(&scope.deeper()));
                ("", self.binding(&mut inside, &item), chain)
            }
        };
        format!(
            "{attribute}{label}: for {pattern} in {items} {{\n{}}}\n",
            self.body(&inside)
        )
    }

    /// A `while` or a `loop`. Its counter moves first, so that `continue` cannot skip that.
    fn counted_loop(&self, scope: &mut Scope) -> String {
        let counter = self.name("c");
        let ty = if self.one_in(2) {
            self.pick(&[USIZE, U32])
        } else {
            self.integer()
        };
        let pure = &scope.pure();
        let trips = 1 + self.below(6);
        // Large strides cross the bounds at which the compiler changes the width of its arithmetic.
        let stride = 1u64
            << self
                .below(ty.bits() as usize - 4)
                .max(self.pick(&[0, 30.min(ty.bits() as usize - 5)]));
        let (start, holds, step) = choose!(self, {
            3u8 => (format!("0{ty}"), format!("< {}", self.small(pure, &ty)), format!("+= {}", 1 + self.below(2))),
            2u8 => (self.small(pure, &ty), "> 0".into(), "-= 1".into()),
            2u8 => (self.small(pure, &ty), format!("<= {}", stride * trips as u64), format!("+= {stride}")),
            1u8 => (self.leaf(pure, &ty), "> 0".into(), format!(">>= {}", ty.bits() / 4)),
            1u8 => (format!("{ty}::MAX - {trips}"), format!("!= {ty}::MIN + 1"), "+= 1".into()),
        });
        let head = format!("let mut {counter} = {start};\n");
        scope.declare(&counter, &ty, false);
        if self.one_in(2) {
            let (label, inside) = self.enter_loop(scope, None);
            return format!(
                "{head}{label}: while {counter} {holds} {{\n{counter} {step};\n{}}}\n",
                self.body(&inside)
            );
        }
        let name = self.name("v");
        let result = self.ty();
        let (label, inside) = self.enter_loop(scope, Some(result.clone()));
        let exit = format!(
            "if !({counter} {holds}) {{ break {}; }}",
            self.leaf(&scope.pure(), &result)
        );
        let text = format!(
            "{head}let mut {name} = {label}: loop {{\n{exit}\n{counter} {step};\n{}}};\n",
            self.body(&inside)
        );
        scope.declare(&name, &result, true);
        text
    }

    /// A block in which a reference lives.
    fn borrowing(&self, scope: &Scope) -> String {
        let ty = match self.place(scope, true, |_| true).map(|place| place.ty) {
            Some(Ty::Array(element, _)) if element.is_int() => Ty::Slice(element),
            Some(ty) => ty,
            None => return String::new(),
        };
        let Some((reference, rest)) = self.limited(5, || self.borrow(scope, &ty)) else {
            return String::new();
        };
        let name = self.name("r");
        let inside = rest.with(&format!("(*{name})"), &ty, true);
        let target = match &ty {
            Ty::Slice(element) => {
                format!("{name}[{name}.len() / 2] = {}", self.leaf(&rest, element))
            }
            _ if ty.is_int() => format!("*{name} += {}", self.leaf(&rest, &ty)),
            _ => format!("*{name} = {}", self.leaf(&rest, &ty)),
        };
        format!(
            "{{\nlet {name} = {reference};\n{}{target};\n}}\n",
            self.body(&inside)
        )
    }

    /// A block in which a closure lives, which changes one variable and reads some others.
    fn closure(&self, scope: &Scope) -> String {
        let Some(state) = self.place(&scope.deeper(), true, Ty::is_int) else {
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
            .with(&captured.name, &captured.ty, true)
            .with(&param, &param_ty, false);
        inside.returns = Some(result.clone());
        let (body, value) = self.limited(8, || (self.body(&inside), self.expr(&inside, &result)));
        let definition =
            format!("let mut {name} = |{param}: {param_ty}| -> {result} {{\n{body}{value}\n}};\n");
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

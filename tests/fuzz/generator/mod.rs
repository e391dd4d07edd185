//! Makes the text of a random program that rustc accepts and that ends.
//!
//! Each piece is generated for a given type, so the program is well typed. Every value is `Copy`,
//! and a variable is frozen or taken out of scope while it is borrowed, so it passes the borrow
//! checker. Every loop has a small bound. Operations that can panic are mostly given operands with
//! which they do not.

mod expr;
mod iterator;
mod length;
mod number;
mod pattern;
mod place;
mod statement;
mod types;

use std::cell::Cell;

use types::{INTEGERS, Ty, U64, USIZE};

/// Roughly the most operations in a program.
const SIZE: u32 = 21;

/// One seed in this many makes a program with a [long statement](Generator::long_statement).
const LONG_PERIOD: u64 = 5;

/// Evaluates one of the arms, each as often as its weight says. A weight of zero rules its arm out.
macro_rules! choose {
    ($generator:expr, { $($weight:expr => $arm:expr),+ $(,)? }) => {{
        let weights = [$(usize::from($weight)),+];
        let (mut roll, mut weights) = ($generator.below(weights.iter().sum()), weights.into_iter());
        let mut is_next =
            || weights.next().and_then(|weight| roll.checked_sub(weight)).map(|rest| roll = rest).is_none();
        $(if is_next() { $arm } else)+ { unreachable!() }
    }};
}
use choose;

#[derive(Clone)]
struct Variable {
    /// A place expression, such as `v1` or `(*r2)`.
    name: String,
    ty: Ty,
    is_mutable: bool,
}

/// A helper function or a closure.
#[derive(Clone)]
struct Function {
    name: String,
    params: Vec<Ty>,
    /// The type behind a last, `&mut` parameter.
    borrows: Option<Ty>,
    result: Ty,
    is_fn_mut: bool,
}

/// A loop or a labelled block.
#[derive(Clone)]
struct Label {
    name: String,
    is_loop: bool,
    value: Option<Ty>,
}

/// What the code at one point may use.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<Variable>,
    functions: Vec<Function>,
    labels: Vec<Label>,
    /// What `return` takes, where it is allowed.
    returns: Option<Ty>,
    /// How many blocks and expressions enclose this point.
    depth: usize,
}

impl Scope {
    fn declare(&mut self, name: &str, ty: &Ty, is_mutable: bool) {
        self.variables.push(Variable {
            name: name.into(),
            ty: ty.clone(),
            is_mutable,
        });
    }

    fn with(&self, name: &str, ty: &Ty, is_mutable: bool) -> Self {
        let mut scope = self.clone();
        scope.declare(name, ty, is_mutable);
        scope
    }

    fn deeper(&self) -> Self {
        Self {
            depth: self.depth + 1,
            ..self.clone()
        }
    }

    /// The scope while something borrows `name` exclusively.
    fn without(&self, name: &str) -> Self {
        let mut scope = self.clone();
        scope.variables.retain(|variable| variable.name != name);
        scope
    }

    /// The scope while the variables that `is_shared` picks are borrowed.
    fn freeze(&self, is_shared: impl Fn(&str) -> bool) -> Self {
        let mut scope = self.clone();
        scope
            .variables
            .iter_mut()
            .for_each(|variable| variable.is_mutable &= !is_shared(&variable.name));
        scope
    }

    /// The inside of a closure that captures only what nothing else can change.
    fn closure(&self) -> Self {
        Self {
            variables: self
                .variables
                .iter()
                .filter(|variable| !variable.is_mutable)
                .cloned()
                .collect(),
            functions: self
                .functions
                .iter()
                .filter(|function| !function.is_fn_mut)
                .cloned()
                .collect(),
            depth: self.depth + 1,
            ..Self::default()
        }
    }

    /// A scope in which nothing changes and nothing jumps.
    fn pure(&self) -> Self {
        self.freeze(|_| true).closure()
    }
}

/// Its state is in cells, so that one `format!` can hold several calls.
struct Generator {
    state: Cell<u64>,
    names: Cell<u32>,
    fuel: Cell<u32>,
    /// The few integer types that this program favours, so that its values meet.
    palette: [Ty; 3],
}

impl Generator {
    fn bits(&self) -> u64 {
        let mut random = fastrand::Rng::with_seed(self.state.get());
        let bits = random.u64(..);
        self.state.set(random.get_seed());
        bits
    }

    fn below(&self, count: usize) -> usize {
        (self.bits() % count as u64) as usize
    }

    fn one_in(&self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// Whether to leave an operation free to panic.
    fn dares(&self) -> bool {
        self.one_in(16)
    }

    fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn word(&self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    fn name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.names.replace(self.names.get() + 1))
    }

    /// Pays for one operation, if the program may still grow.
    fn spend(&self) -> bool {
        self.fuel.replace(self.fuel.get().saturating_sub(1)) > 0
    }

    /// Runs `make` with at most `fuel`, so that one part cannot starve the rest.
    fn limited<R>(&self, fuel: u32, make: impl FnOnce() -> R) -> R {
        let reserve = self.fuel.get().saturating_sub(fuel);
        self.fuel.set(self.fuel.get() - reserve);
        let result = make();
        self.fuel.set(self.fuel.get() + reserve);
        result
    }

    /// Runs `make` with just `fuel`, which the rest of the program does not pay for.
    fn refuelled<R>(&self, fuel: u32, make: impl FnOnce() -> R) -> R {
        let before = self.fuel.replace(fuel);
        let result = make();
        self.fuel.set(before);
        result
    }

    /// Returns the text of a helper function, and its signature.
    fn helper(&self) -> (String, Function) {
        let name = self.name("helper");
        let params = vec![self.integer(), self.ty()];
        let result = self.ty();
        let borrows = if self.one_in(3) {
            Ty::Slice(self.integer().into())
        } else {
            self.integer()
        };
        let mut scope = Scope {
            returns: Some(result.clone()),
            ..Scope::default()
        };
        scope = scope
            .with("(*c)", &borrows, true)
            .with("a", &params[0], true)
            .with("b", &params[1], false);
        let body = self.limited(SIZE / 3, || self.statements(&mut scope, 1));
        let text = format!(
            "#[device]\nfn {name}(mut a: {}, b: {}, c: &mut {borrows}) -> {result} \
             {{\n{body}{}\n}}\n",
            params[0],
            params[1],
            self.limited(3, || self.expr(&scope, &result))
        );
        (
            text,
            Function {
                name,
                params,
                borrows: Some(borrows),
                result,
                is_fn_mut: false,
            },
        )
    }

    fn program(&self, is_long: bool) -> String {
        let mut text = String::new();
        let mut scope = Scope {
            returns: Some(U64),
            ..Scope::default()
        };
        if self.one_in(4) {
            let (helper, function) = self.helper();
            text += &helper;
            scope.functions.push(function);
        }
        text +=
            "#[derive(DeviceType)]\npub struct Subject;\n#[device]\nimpl Program for Subject {\n";
        text += "fn run(x: &[u64], lane: usize, n: usize, out: &mut [u64]) -> u64 {\n";
        let words = Ty::Slice(U64.into());
        scope = scope.with("n", &USIZE, false).with("lane", &USIZE, false);
        scope = scope.with("x", &words, false).with("out", &words, true);
        let given = scope.variables.len();
        for (position, ty) in self.palette.iter().enumerate() {
            let name = self.name("v");
            text += &format!("let mut {name} = x[{position}] as {ty};\n");
            scope.declare(&name, ty, true);
        }
        let name = self.name("v");
        let array = Ty::Array(self.integer().into(), 2 + self.below(4));
        text += &format!("let mut {name}: {array} = Load::load(x);\n");
        scope.declare(&name, &array, true);
        while self.fuel.get() > 0 {
            text += &self.limited(SIZE * 2 / 3, || self.statements(&mut scope, 1));
        }
        if is_long {
            text += &self.long_statement(&mut scope);
        }
        let results: Vec<_> = scope.variables[given..]
            .iter()
            .map(|it| types::digest(&it.name, &it.ty, &U64))
            .collect();
        text + &format!("[{}].digest()\n}}\n}}\n", results.join(", "))
    }
}

/// The program of a seed: a type `Subject` that implements `Program`.
pub fn program(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut palette = [(); 3].map(|()| INTEGERS[random.usize(..INTEGERS.len())].clone());
    if random.bool() {
        palette[0] = USIZE;
    }
    let generator = Generator {
        state: random.u64(..).into(),
        names: 0.into(),
        fuel: SIZE.into(),
        palette,
    };
    let mut text = String::new();
    let mut depth = 0;
    for line in generator
        .program(seed % LONG_PERIOD == LONG_PERIOD - 1)
        .lines()
    {
        depth -= usize::from(line.starts_with('}'));
        text += &format!("{}{line}\n", "    ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
    }
    text
}

//! Whole programs: perhaps a helper function, and then an implementation of `library::Program`.

use super::{
    Access, Function, Generator, Scope,
    types::{INTEGERS, Ty, U64, USIZE, digest},
};

/// The fuel of a program, which is roughly the most operations in it.
const SIZE: u32 = 21;

/// One seed in this many makes a program with a [long statement](Generator::long_statement).
const LONG_PERIOD: u64 = 5;

const HEADER: &str = "\
#[derive(DeviceType)]
pub struct Subject;
#[device]
impl Program for Subject {
fn run(x: &[u64], lane: usize, n: usize, out: &mut [u64]) -> u64 {
";

/// The program of a seed: a type `Subject` that implements `Program`.
pub fn program(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut palette = std::array::from_fn(|_| INTEGERS[random.usize(..INTEGERS.len())].clone());
    if random.bool() {
        palette[0] = USIZE;
    }
    let generator = Generator {
        state: random.u64(..).into(),
        names: 0.into(),
        fuel: SIZE.into(),
        palette,
    };
    let is_long = seed % LONG_PERIOD == LONG_PERIOD - 1;
    indent(&generator.program(is_long))
}

/// Indents each line by the blocks around it, for whoever reads a program that failed.
fn indent(source: &str) -> String {
    let mut text = String::new();
    let mut depth = 0;
    for line in source.lines() {
        depth -= usize::from(line.starts_with('}'));
        text += &format!("{}{line}\n", "    ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
    }
    text
}

impl Generator {
    fn program(&self, is_long: bool) -> String {
        let mut text = String::new();
        let mut scope = Scope {
            returns: Some(U64),
            ..Scope::default()
        };
        if self.one_in(4) {
            text += &self.helper(&mut scope);
        }

        text += HEADER;
        let words = Ty::Slice(U64.into());
        scope.declare("n", &USIZE, Access::Read);
        scope.declare("lane", &USIZE, Access::Read);
        scope.declare("x", &words, Access::Read);
        scope.declare("out", &words, Access::Write);
        let param_count = scope.variables.len();

        text += &self.load_inputs(&mut scope);
        while self.fuel.get() > 0 {
            text += &self.limited(SIZE * 2 / 3, || self.statements(&mut scope, 1));
        }
        if is_long {
            text += &self.long_statement(&mut scope);
        }

        // The result depends on every local variable, so that none of the work is dead.
        let locals = &scope.variables[param_count..];
        let results: Vec<_> = locals
            .iter()
            .map(|local| digest(&local.name, &local.ty, &U64))
            .collect();
        text + &format!("[{}].digest()\n}}\n}}\n", results.join(", "))
    }

    /// Declares a variable of each type of the palette, and an array, from the lane's inputs.
    fn load_inputs(&self, scope: &mut Scope) -> String {
        let mut text = String::new();
        for (position, ty) in self.palette.iter().enumerate() {
            let name = self.name("v");
            text += &format!("let mut {name} = x[{position}] as {ty};\n");
            scope.declare(&name, ty, Access::Write);
        }
        let name = self.name("v");
        let array = Ty::Array(self.integer().into(), 2 + self.below(4));
        scope.declare(&name, &array, Access::Write);
        text + &format!("let mut {name}: {array} = Load::load(x);\n")
    }

    /// The text of a helper function, which joins the scope of its `caller`.
    fn helper(&self, caller: &mut Scope) -> String {
        let name = self.name("helper");
        let first = self.integer();
        let second = self.ty();
        let result = self.ty();
        let borrowed = if self.one_in(3) {
            Ty::Slice(self.integer().into())
        } else {
            self.integer()
        };
        let params = format!("mut a: {first}, b: {second}, c: &mut {borrowed}");

        let mut scope = Scope {
            returns: Some(result.clone()),
            ..Scope::default()
        };
        scope.declare("(*c)", &borrowed, Access::Write);
        scope.declare("a", &first, Access::Write);
        scope.declare("b", &second, Access::Read);
        let body = self.limited(SIZE / 3, || self.statements(&mut scope, 1));
        let value = self.limited(3, || self.expr(&scope, &result));
        let text = format!("#[device]\nfn {name}({params}) -> {result} {{\n{body}{value}\n}}\n");

        caller.functions.push(Function {
            name,
            params: vec![first, second],
            borrows: Some(borrowed),
            result,
            is_fn_mut: false,
        });
        text
    }
}

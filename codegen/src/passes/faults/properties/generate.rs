//! Writes random kernels that keep each scope together at its collectives, whatever their inputs.
//!
//! Every value and every point in the code has an *agreement*: the widest scope, if any, whose
//! members all have the same value, or all get there. A collective goes only where its scope
//! agrees.

use fastrand::Rng;

use super::interpret::NEVER_LOADED;
use crate::ir::Scope;

type Agreement = Option<Scope>;

const AGREEMENTS: [Agreement; 3] = [None, Some(Scope::Subgroup), Some(Scope::Workgroup)];

/// Kernels are small, since one vote that is right hides the wrong ones after it.
const MAX_STATEMENTS: usize = 10;

#[derive(Clone, Copy)]
enum Statement {
    Check,
    Barrier,
    Assign,
    Store,
    ExitNeverTaken,
    ExitIf,
    If,
    Block,
    Loop,
    LoopOnce,
}

/// Where a value comes from.
#[derive(Clone, Copy)]
enum Source {
    Argument,
    Variable,
    Load,
    Shuffle,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// The choices that one kernel draws from: those of `always`, and some of `sometimes`. A kernel
/// with few kinds of thing is more likely to combine them in a rare way.
fn menu<T: Copy>(rng: &mut Rng, always: &[T], sometimes: &[T]) -> Vec<T> {
    let chosen = sometimes.iter().filter(|_| rng.bool());
    always.iter().chain(chosen).copied().collect()
}

/// The variable that holds values of each agreement.
fn variable(agreement: Agreement) -> &'static str {
    match agreement {
        None => "own",
        Some(Scope::Subgroup) => "of_subgroup",
        Some(Scope::Workgroup) => "of_workgroup",
    }
}

/// The text of a kernel's body.
pub fn kernel(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let widest = pick(&mut rng, &[Scope::Subgroup, Scope::Workgroup]);
    let mut generator = Generator {
        statements: menu(
            &mut rng,
            &[Statement::ExitIf, Statement::If],
            &[
                Statement::Check,
                Statement::Check,
                Statement::Barrier,
                Statement::Assign,
                Statement::Assign,
                Statement::Store,
                Statement::ExitNeverTaken,
                Statement::If,
                Statement::Block,
                Statement::Loop,
                Statement::LoopOnce,
            ],
        ),
        sources: menu(
            &mut rng,
            &[Source::Argument, Source::Argument],
            &[Source::Load, Source::Variable, Source::Shuffle],
        ),
        agreements: menu(&mut rng, &[None, Some(widest)], &AGREEMENTS),
        widest,
        statements_left: MAX_STATEMENTS,
        rng,
        declarations: Vec::new(),
        lines: Vec::new(),
        frames: vec![Frame {
            exit: Some("return".to_owned()),
            agreement: Some(Scope::Workgroup),
            floor: Some(widest),
        }],
    };
    generator.body();
    generator.declarations.extend(generator.lines);
    generator.declarations.join("\n")
}

/// The kernel's body, or a construct that is being written.
struct Frame {
    /// The instruction that leaves it. An `if` has none.
    exit: Option<String>,
    /// The agreement of the rest of it, which an exit may lower.
    agreement: Agreement,
    /// The least that it may be lowered to. A loop allows no change, since the code that it goes
    /// back to is written already.
    floor: Agreement,
}

struct Generator {
    rng: Rng,
    statements: Vec<Statement>,
    sources: Vec<Source>,
    agreements: Vec<Agreement>,
    statements_left: usize,
    /// The widest collective that this kernel may have.
    widest: Scope,
    declarations: Vec<String>,
    lines: Vec<String>,
    frames: Vec<Frame>,
}

/// Statements.
impl Generator {
    fn body(&mut self) {
        self.line("%bits: i32 = p4");
        self.line("%id: i32 = local_id.0");
        self.line("%subgroup: i32 = subgroup_id");
        for agreement in AGREEMENTS {
            let name = variable(agreement);
            self.declarations.push(format!("var {name}: i32"));
            let first = self.bit_of_argument(agreement);
            self.line(format!("{name} = {first}"));
        }
        self.maybe(Self::check);
        if self.rng.bool() {
            self.block();
        } else {
            self.statements();
        }

        // This would show a variable that differs where it should not.
        let last = self.define("i32", variable(self.agreement()));
        let is_zero = self.define("bool", format!("eq {last}, 0"));
        self.line(format!("if {is_zero} {{"));
        self.barrier();
        self.line("}");
    }

    fn maybe(&mut self, write: fn(&mut Self)) {
        if self.rng.bool() {
            write(self);
        }
    }

    fn statements(&mut self) {
        for _ in 0..self.rng.usize(1..=2) {
            if self.statements_left == 0 {
                return;
            }
            self.statements_left -= 1;
            match pick(&mut self.rng, &self.statements) {
                Statement::Check => self.check(),
                Statement::Barrier => self.barrier(),
                Statement::Assign => self.assign(),
                Statement::Store => self.store(),
                Statement::ExitNeverTaken => self.exit_never_taken(),
                Statement::ExitIf => self.branch(Self::exit),
                Statement::If => self.branch(Self::arms),
                Statement::Block => self.block(),
                Statement::Loop => self.counted_loop(),
                Statement::LoopOnce => self.loop_once(),
            }
        }
    }

    fn check(&mut self) {
        let site = self.lines.len();
        let condition = if self.rng.usize(..6) == 0 {
            let group = self.define("i32", "workgroup_id.0");
            self.define("bool", format!("ne {group}, {}", site % 8 + 1))
        } else {
            let offset = self.define("i32", format!("add %id, {}", site * 64));
            let fails = self.define("i32", format!("load p2[{offset}] align 4"));
            self.define("bool", format!("eq {fails}, 0"))
        };
        self.line(format!("check {condition} else fault 0"));
    }

    fn barrier(&mut self) {
        match self.agreement().min(Some(self.widest)) {
            Some(Scope::Workgroup) if self.rng.usize(..3) > 0 => self.line("barrier.workgroup"),
            Some(_) => self.line("barrier.subgroup"),
            None => self.store(),
        }
    }

    fn assign(&mut self) {
        let agreement = self.any_agreement().min(self.agreement());
        let bit = self.bit(agreement);
        self.line(format!("{} = {bit}", variable(agreement)));
    }

    fn store(&mut self) {
        self.line(format!("store p2[%id] align 4, {}", self.lines.len()));
    }

    fn branch(&mut self, inside: fn(&mut Self)) {
        let agreement = self.any_agreement();
        let bit = self.bit(agreement);
        let condition = self.define("bool", format!("eq {bit}, 0"));
        self.line(format!("if {condition} {{"));
        let frame = Frame {
            exit: None,
            agreement,
            floor: None,
        };
        self.finish(frame, inside);
    }

    fn arms(&mut self) {
        self.maybe(Self::assign);
        self.statements_and_maybe_exit();
        if self.rng.usize(..3) == 0 {
            self.line("} else {");
            self.statements_and_maybe_exit();
        }
    }

    fn block(&mut self) {
        let label = format!("'block{}", self.lines.len());
        self.line(format!("block {label} {{"));
        let frame = Frame {
            exit: Some(format!("break {label}")),
            agreement: self.agreement(),
            floor: pick(&mut self.rng, &AGREEMENTS).min(self.agreement()),
        };
        self.finish(frame, |this| {
            this.maybe(Self::barrier);
            this.statements();
            this.maybe(Self::statements);
            this.maybe(Self::barrier);
        });
    }

    /// A loop of one trip. It has no counter, which would be tainted.
    fn loop_once(&mut self) {
        let label = format!("'once{}", self.lines.len());
        let agreement = self.any_agreement().min(self.agreement());
        self.line(format!("loop {label} {{"));
        let frame = Frame {
            exit: Some(format!("break {label}")),
            agreement,
            floor: agreement,
        };
        self.finish(frame, |this| {
            this.statements();
            this.line(format!("break {label}"));
        });
    }

    /// A loop of up to three trips.
    fn counted_loop(&mut self) {
        let counter = format!("counter{}", self.lines.len());
        let agreement = self.any_agreement().min(self.agreement());
        self.declarations.push(format!("var {counter}: i32"));
        let start = self.bit(agreement);
        self.line(format!("{counter} = {start}"));
        self.line(format!("loop '{counter} {{"));
        let count = self.define("i32", &counter);
        let is_done = self.define("bool", format!("ult 2, {count}"));
        self.line(format!("if {is_done} {{\n break '{counter}\n }}"));
        let next = self.define("i32", format!("add {count}, 1"));
        self.line(format!("{counter} = {next}"));
        let frame = Frame {
            exit: Some(format!("break '{counter}")),
            agreement,
            floor: agreement,
        };
        self.finish(frame, |this| {
            this.statements();
            this.maybe(Self::check);
        });
    }

    /// Writes the rest of a construct.
    fn finish(&mut self, frame: Frame, inside: impl FnOnce(&mut Self)) {
        self.frames.push(frame);
        inside(self);
        self.frames.pop();
        self.line("}");
    }

    fn statements_and_maybe_exit(&mut self) {
        self.statements();
        if self.rng.usize(..5) == 0 {
            self.exit();
        }
    }

    /// An exit. Where the chosen one would go below a frame's floor, it is one that is never taken.
    fn exit(&mut self) {
        let agreement = self.agreement();
        let (depth, exit) = self.any_exit();
        let left = &mut self.frames[depth..];
        if left.iter().any(|frame| frame.floor > agreement) {
            return self.exit_never_taken();
        }
        for frame in left {
            frame.agreement = frame.agreement.min(agreement);
        }
        self.line(exit);
    }

    /// An exit that only garbage can lead to. It may be anywhere, and skip anything.
    fn exit_never_taken(&mut self) {
        let loaded = self.define("i32", "load p0[%id] align 4");
        let condition = self.define("bool", format!("eq {loaded}, {NEVER_LOADED}"));
        let (_, exit) = self.any_exit();
        self.line(format!("if {condition} {{\n {exit}\n }}"));
    }

    /// The depth of a frame, and the instruction that leaves it.
    fn any_exit(&mut self) -> (usize, String) {
        loop {
            let depth = self.rng.usize(..self.frames.len());
            if let Some(exit) = &self.frames[depth].exit {
                return (depth, exit.clone());
            }
        }
    }
}

/// Values.
impl Generator {
    /// A zero or a one.
    fn bit(&mut self, agreement: Agreement) -> String {
        match pick(&mut self.rng, &self.sources) {
            Source::Argument => self.bit_of_argument(agreement),
            Source::Variable => self.define("i32", variable(agreement)),
            Source::Shuffle if self.agreement().is_some() => {
                let loaded = self.bit_of_buffer(agreement);
                self.define("i32", format!("shuffle {loaded}, 0"))
            }
            Source::Load | Source::Shuffle => self.bit_of_buffer(agreement),
        }
    }

    fn bit_of_argument(&mut self, agreement: Agreement) -> String {
        let position = self.position(agreement);
        let shifted = self.define("i32", format!("ushr %bits, {position}"));
        self.define("i32", format!("and {shifted}, 1"))
    }

    fn bit_of_buffer(&mut self, agreement: Agreement) -> String {
        let position = self.position(agreement);
        self.define("i32", format!("load p0[{position}] align 4"))
    }

    /// A number below 32.
    fn position(&mut self, agreement: Agreement) -> String {
        let first = self.rng.u32(..24);
        match agreement {
            None => self.define("i32", format!("add %id, {first}")),
            Some(Scope::Subgroup) => self.define("i32", format!("add %subgroup, {first}")),
            Some(Scope::Workgroup) => first.to_string(),
        }
    }

    /// The agreement of the point that is being written.
    fn agreement(&self) -> Agreement {
        let agreements = self.frames.iter().map(|frame| frame.agreement);
        agreements.min().flatten()
    }

    fn any_agreement(&mut self) -> Agreement {
        pick(&mut self.rng, &self.agreements)
    }

    fn define(&mut self, ty: &str, op: impl AsRef<str>) -> String {
        let name = format!("%value{}", self.lines.len());
        self.line(format!("{name}: {ty} = {}", op.as_ref()));
        name
    }

    fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }
}

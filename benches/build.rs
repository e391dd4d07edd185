//! The time that rustc takes over device code: `cargo bench -p spirl --bench build`.
//!
//! It writes programs into a crate of their own, and runs `cargo check` and `cargo build` on that,
//! as a user would: in the `dev` profile, with the dependencies already built.
//!
//! After `--`, a path measures the spirl in another checkout, and `--check` leaves out the builds.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each figure is the least of this many, except those of the longest functions.
const SAMPLES: usize = 3;

const KERNELS: usize = 20;

/// Plain Rust is measured with this many times the functions, so that it takes about as long.
const PLAIN_SCALE: usize = 20;

/// The numbers of statements in the long function.
const LENGTHS: [usize; 2] = [200, 2000];

const HEADER: &str = "#![allow(unused)]
use spirl::prelude::*;

#[device]
pub fn blend(a: f32, b: f32) -> f32 {
    a * 0.5 + b
}
";

const ALIASES: &str = "pub type Real = f32; pub type Size = usize;";

/// A kernel of 25 lines, in which `@` stands for its number.
const KERNEL: &str = "
#[kernel(workgroup = 64)]
pub fn kernel_@(x: &[f32], w: &[f32], y: &mut [f32], width: usize, scale: f32) {
    let row = global_id().x;
    if row * width >= x.len() {
        return;
    }
    let line = &x[row * width..(row + 1) * width];
    let mut top = f32::NEG_INFINITY;
    let mut sum = 0.0;
    for i in 0..width {
        top = top.max(line[i] * scale);
        sum += line[i] * w[i % w.len()];
    }
    let mean = sum / width as f32;
    let mut spread = 0.0f32;
    for i in 0..width {
        let d = line[i] - mean;
        spread += d * d + @.0;
    }
    let norm = 1.0 / (spread / width as f32 + 1e-5).sqrt();
    for i in 0..width {
        let v = blend((line[i] - top).exp(), norm);
        y[row * width + i] = if v > 0.5 { v * w[i] } else { v - 0.25 };
    }
}
";

/// The kinds of statement in the long function. `@` stands for the statement's number.
const STATEMENTS: [(&str, &str); 5] = [
    ("`let` with operators", "let a = a * 1.5 + x[@];"),
    ("Assignments", "a = a * 1.5 + @.0;"),
    ("Method calls", "let a = a.max(@.0).abs();"),
    ("Function calls", "let a = blend(a, @.0);"),
    ("Branches", "if a > @.0 { a -= x[@]; } else { a += 1.0; }"),
];

fn repeated(template: &str, count: usize) -> String {
    let copies = (0..count).map(|number| template.replace('@', &number.to_string()));
    copies.collect::<Vec<_>>().join("\n")
}

fn long_function(statement: &str, length: usize) -> String {
    let statements = repeated(statement, length);
    format!(
        "{HEADER}
#[kernel(workgroup = 64)]
pub fn long(x: &mut [f32]) {{
let mut a = x[0];
{statements}
x[0] = a;
}}
"
    )
}

/// The program with its types behind aliases, which these `items` bring into scope.
fn respelled(program: &str, items: &str) -> String {
    let program = program
        .replace("[f32]", "[Real]")
        .replace(": f32", ": Real")
        .replace(": usize", ": Size");
    format!("{program}{items}\n")
}

fn with_aliases(program: &str) -> String {
    respelled(program, ALIASES)
}

/// The macros do not follow imports, so they know no more of these types than in generic code.
fn with_hidden_types(program: &str) -> String {
    respelled(program, &format!("use types::*; mod types {{ {ALIASES} }}"))
}

fn without_spirl(program: &str) -> String {
    program
        .replace("#[device]", "")
        .replace("#[kernel(workgroup = 64)]", "")
}

/// The processor time of the processes that this one has waited for, in seconds. Only Linux tells.
fn time_of_children() -> Option<f64> {
    /// Where `cutime` and `cstime` are, among the fields after the program's name.
    const FIELDS: std::ops::Range<usize> = 13..15;
    const TICKS_PER_SECOND: f64 = 100.0;

    let status = fs::read_to_string("/proc/self/stat").ok()?;
    let fields: Vec<_> = status.rsplit_once(')')?.1.split_whitespace().collect();
    let ticks = fields.get(FIELDS)?.iter().map(|it| it.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / TICKS_PER_SECOND)
}

/// A user's crate.
struct Crate {
    folder: PathBuf,
}

impl Crate {
    /// Makes one that depends on the spirl in this folder.
    fn new(spirl: &Path) -> Result<Self> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("build-time");
        fs::create_dir_all(folder.join("src"))?;
        let manifest = format!(
            "[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]\n\
             [dependencies]\nspirl = {{ path = {spirl:?} }}\n\
             [profile.dev.package.\"*\"]\ndebug = false\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(spirl.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        Ok(Self { folder })
    }

    /// Runs `cargo verb` on a program, and returns the seconds that it took.
    fn cargo(&self, verb: &str, program: &str) -> Result<f64> {
        fs::write(self.folder.join("src/lib.rs"), program)?;
        let before = time_of_children();
        let start = Instant::now();
        let output = Command::new(env!("CARGO"))
            .args([verb, "--target-dir", "target"])
            .current_dir(&self.folder)
            .output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(match (before, time_of_children()) {
            (Some(before), Some(after)) => after - before,
            _ => start.elapsed().as_secs_f64(),
        })
    }

    /// The least time that `cargo verb` takes over `program`, just after it has run on `earlier`.
    fn time(&self, verb: &str, earlier: &str, program: &str, samples: usize) -> Result<f64> {
        let mut least = f64::INFINITY;
        for _ in 0..samples {
            self.cargo(verb, earlier)?;
            least = least.min(self.cargo(verb, program)?);
        }
        Ok(least)
    }
}

/// What has become of a program since cargo last saw it.
#[derive(Clone, Copy)]
enum Edit {
    /// All of it is new.
    Written,
    CommentBelow,
    CommentAbove,
}

impl Edit {
    const ALL: [Self; 3] = [Self::Written, Self::CommentBelow, Self::CommentAbove];

    fn label(self, verb: &str) -> String {
        match self {
            Self::Written => format!("`cargo {verb}`"),
            Self::CommentBelow => "The same, after a comment is added below them".into(),
            Self::CommentAbove => "The same, after a comment is added above them".into(),
        }
    }

    fn time(self, user: &Crate, verb: &str, program: &str) -> Result<f64> {
        let (earlier, later) = match self {
            Self::Written => ("", program.to_string()),
            Self::CommentBelow => (program, format!("{program}// A comment.\n")),
            Self::CommentAbove => (program, format!("// A comment.\n{program}")),
        };
        user.time(verb, earlier, &later, SAMPLES)
    }
}

fn many_kernels(user: &Crate, verbs: &[&str]) -> Result<()> {
    let program = |count| format!("{HEADER}{}", repeated(KERNEL, count));
    let spelled = program(KERNELS);
    let aliased = with_aliases(&spelled);
    let hidden = with_hidden_types(&spelled);
    let functions = KERNELS * PLAIN_SCALE;
    let plain = without_spirl(&program(functions));
    let columns = format!("With aliases | With hidden types | {functions} in plain Rust");
    println!("| {KERNELS} kernels of 25 lines | Seconds | {columns} |");
    println!("|---|---|---|---|---|");
    for verb in verbs {
        for edit in Edit::ALL {
            let mut row = format!("| {} |", edit.label(verb));
            for program in [&spelled, &aliased, &hidden, &plain] {
                row += &format!(" {:.2} |", edit.time(user, verb, program)?);
            }
            println!("{row}");
        }
    }
    Ok(())
}

fn long_functions(user: &Crate) -> Result<()> {
    let [few, many] = LENGTHS;
    let columns = format!("{few} statements | {many} | Ratio");
    println!("| `cargo build` of one function | {columns} | With hidden types: {columns} |");
    println!("|---|---|---|---|---|---|---|");
    for (kind, statement) in STATEMENTS {
        let mut row = format!("| {kind} |");
        for respell in [str::to_string, with_hidden_types] {
            let program = |length| respell(&long_function(statement, length));
            let short = user.time("build", "", &program(few), SAMPLES)?;
            let long = user.time("build", "", &program(many), 1)?;
            row += &format!(" {short:.2} | {long:.2} | {:.1} |", long / short);
        }
        println!("{row}");
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let path = arguments.iter().find(|it| !it.starts_with("--"));
    let spirl = path.map_or(env!("CARGO_MANIFEST_DIR"), String::as_str);
    let user = Crate::new(&std::path::absolute(spirl)?)?;
    if arguments.iter().any(|it| it == "--check") {
        return many_kernels(&user, &["check"]);
    }
    many_kernels(&user, &["check", "build"])?;
    println!();
    long_functions(&user)
}

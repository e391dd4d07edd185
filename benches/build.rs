//! The time that rustc takes over device code: `cargo bench -p spirl --bench build`.
//!
//! It writes programs into a crate of their own, and runs `cargo check` and `cargo build` on that,
//! as a user would: in the `dev` profile, with the dependencies already built. The kernels are also
//! measured without spirl's attributes, as plain Rust.
//!
//! To measure another version of spirl, give the path of its checkout after `--`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each figure is the least of this many.
const SAMPLES: usize = 3;

const KERNELS: usize = 20;

/// The numbers of statements in the long function.
const LENGTHS: [usize; 2] = [200, 2000];

const HEADER: &str = "#![allow(unused)]
use spirl::prelude::*;

#[device]
pub fn blend(a: f32, b: f32) -> f32 {
    a * 0.5 + b
}
";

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
            "[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n\
             spirl = {{ path = {spirl:?}, default-features = false }}\n"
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
    fn time(&self, verb: &str, earlier: &str, program: &str) -> Result<f64> {
        let mut least = f64::INFINITY;
        for _ in 0..SAMPLES {
            self.cargo(verb, earlier)?;
            least = least.min(self.cargo(verb, program)?);
        }
        Ok(least)
    }
}

fn many_kernels(user: &Crate) -> Result<()> {
    let device = format!("{HEADER}{}", repeated(KERNEL, KERNELS));
    let plain = without_spirl(&device);
    println!("| {KERNELS} kernels of 25 lines | Seconds | As plain Rust |\n|---|---|---|");
    for verb in ["check", "build"] {
        let from_nothing = |program: &str| user.time(verb, "", program);
        let after_comment =
            |program: &str| user.time(verb, program, &format!("// New.\n{program}"));
        println!(
            "| `cargo {verb}` | {:.2} | {:.2} |",
            from_nothing(&device)?,
            from_nothing(&plain)?
        );
        println!(
            "| The same, after a comment is added above them | {:.2} | {:.2} |",
            after_comment(&device)?,
            after_comment(&plain)?
        );
    }
    Ok(())
}

fn long_functions(user: &Crate) -> Result<()> {
    let [few, many] = LENGTHS;
    println!("| `cargo build` of one function | {few} statements | {many} | Ratio |");
    println!("|---|---|---|---|");
    for (kind, statement) in STATEMENTS {
        let time = |length| user.time("build", "", &long_function(statement, length));
        let short = time(few)?;
        let long = time(many)?;
        println!("| {kind} | {short:.2} | {long:.2} | {:.1} |", long / short);
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut paths = std::env::args().skip(1).filter(|it| !it.starts_with("--"));
    let spirl = paths.next().unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    let user = Crate::new(&std::path::absolute(spirl)?)?;
    many_kernels(&user)?;
    println!();
    long_functions(&user)
}

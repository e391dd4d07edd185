//! Writes the programs of `SPIRL_FUZZ_COUNT` seeds, from `SPIRL_FUZZ_FIRST` on, where the test
//! includes them.

mod generator;

use std::{env, fs, path::Path};

/// The kernels of `library.rs`, which the seeds take in turn.
const KERNELS: [&str; 4] = ["poisoning", "returning", "voting", "returning"];

/// The number in an environment variable. The programs are written again when it changes.
fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    match env::var(name) {
        Ok(text) => text
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a number")),
        Err(_) => default,
    }
}

fn main() {
    let first = setting("SPIRL_FUZZ_FIRST", 0);
    let count = setting("SPIRL_FUZZ_COUNT", 40);
    let mut modules = String::new();
    let mut cases = String::new();
    for seed in first..first + count {
        let source = generator::program(seed);
        let kernel = KERNELS[seed as usize % KERNELS.len()];
        modules += &format!("mod seed_{seed} {{\nuse super::*;\n{source}}}\n");
        cases += &format!("case!({seed}, {kernel}, seed_{seed}::Subject, {source:?}),\n");
    }
    let path = Path::new(&env::var_os("OUT_DIR").unwrap()).join("programs.rs");
    let text = format!("{modules}pub const CASES: &[Case] = &[\n{cases}];\n");
    fs::write(path, text).unwrap();
}

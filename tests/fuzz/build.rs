//! Writes the programs of `SPIRL_FUZZ_COUNT` seeds, from `SPIRL_FUZZ_FIRST` on, where the test
//! includes them.

mod generator;

use std::{env, fs, path::Path};

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

fn main() {
    let first = setting("SPIRL_FUZZ_FIRST", 0);
    let count = setting("SPIRL_FUZZ_COUNT", 40);
    let mut modules = String::new();
    let mut cases = String::new();
    for seed in first..first + count {
        let source = generator::program(seed);
        let kernel = ["poisoning", "returning", "voting", "returning"][seed as usize % 4];
        modules += &format!("mod seed_{seed} {{\nuse super::*;\n{source}}}\n");
        cases += &format!("case!({seed}, {kernel}, seed_{seed}::Subject, {source:?}),\n");
    }
    let path = Path::new(&env::var_os("OUT_DIR").unwrap()).join("programs.rs");
    fs::write(
        path,
        format!("{modules}pub const CASES: &[Case] = &[\n{cases}];\n"),
    )
    .unwrap();
}

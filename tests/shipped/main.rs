//! Runs the cases of `tests/holes` with `cargo run --profile shipped -p spirl-shipped`.
//!
//! The front end leans on how rustc compiles the user's code, so it is also tested where that code
//! is optimised and where panics abort. This is a program, since `cargo test` always unwinds.

#[path = "../holes/mod.rs"]
mod holes;

struct Case {
    name: &'static str,
    run: fn(),
}

inventory::collect!(Case);

fn main() {
    let mut cases: Vec<_> = inventory::iter::<Case>().collect();
    cases.sort_by_key(|case| case.name);
    assert!(!cases.is_empty(), "no case was registered");
    for case in &cases {
        println!("{}", case.name);
        (case.run)();
    }
    println!("{} cases passed", cases.len());
}

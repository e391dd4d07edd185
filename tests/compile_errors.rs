//! What rustc says about device code that is wrong. After a change, `TRYBUILD=overwrite` rewrites
//! the pinned messages.

use spirl_test_support::missing;
use std::path::Path;

#[test]
fn messages_are_as_pinned() {
    let has_cargo = std::env::var_os("CARGO").is_some_and(|cargo| Path::new(&cargo).exists());
    if !has_cargo || std::env::var_os("CARGO_MANIFEST_DIR").is_none() {
        return missing("cargo");
    }
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

/// `plain.rs` is `ordinary.rs` without spirl, so the two must draw the same errors.
#[test]
fn ordinary_mistakes_read_as_in_plain_rust() {
    let without_spirl = include_str!("ui/ordinary.rs").replace("#[device]", "#[inline]");
    assert_eq!(
        include_str!("ui/plain.rs"),
        without_spirl.replace("#[derive(spirl::DeviceType)]", "#[derive()]")
    );

    let errors = |stderr: &str| {
        let mut errors: Vec<_> = stderr
            .trim()
            .split("\n\n")
            .map(|error| error.replace("ordinary.rs", "plain.rs"))
            .collect();
        errors.sort();
        errors
    };
    let device = errors(include_str!("ui/ordinary.stderr"));
    let plain = errors(include_str!("ui/plain.stderr"));
    assert!(plain.len() >= 16);
    assert_eq!(device, plain);
}

/// Each mistake is marked `// error`, and must draw exactly one, on that line.
#[test]
fn each_mistake_draws_one_error_at_its_line() {
    macro_rules! files {
        ($($name:literal)*) => {
            [$((
                $name,
                include_str!(concat!("ui/", $name, ".rs")),
                include_str!(concat!("ui/", $name, ".stderr")),
            )),*]
        };
    }

    for (name, source, stderr) in files!("syntax" "types" "names" "kernels" "renamed" "impostors" "namesakes" "macros" "ordinary" "parts" "part_borrows")
    {
        let count = |line: &str| usize::from(line.contains("// error"));
        let marked: Vec<_> = (1..)
            .zip(source.lines())
            .flat_map(|(at, line)| vec![at; count(line)])
            .collect();
        let line = |error: &str| {
            error
                .split_once(&format!("--> tests/ui/{name}.rs:"))?
                .1
                .split(':')
                .next()?
                .parse()
                .ok()
        };
        let mut reported: Vec<usize> = stderr
            .split("\n\n")
            .filter(|message| message.starts_with("error"))
            .map(|error| line(error).unwrap_or(0))
            .collect();
        reported.sort_unstable();
        assert_eq!(reported, marked, "in {name}.rs");
    }
}

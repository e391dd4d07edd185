//! The bindings against Intel's header: every constant, tag, size, field offset and list of
//! arguments.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::level_zero::api;
use crate::tests::missing;

const PRELUDE: &str = "#include <cstddef>
#include <level_zero/ze_api.h>
template <class... Arguments> constexpr size_t argument_sizes(ze_result_t (*)(Arguments...)) {
    size_t digits = 0;
    ((digits = 10 * digits + sizeof(Arguments)), ...);
    return digits;
}
";

/// What the compiler has against the claims. `None` if there is no compiler.
fn objections(claims: &[(String, usize)]) -> Option<String> {
    let mut command = Command::new("c++");
    command
        .args(["-std=c++17", "-fsyntax-only", "-w", "-xc++", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped());
    if let Some(folder) = std::env::var_os("SPIRL_LEVEL_ZERO_INCLUDE") {
        command.arg("-I").arg(folder);
    }
    let mut child = command.spawn().ok()?;
    let assertions = claims
        .iter()
        .map(|(expression, value)| format!("static_assert({expression} == {value}u);\n"));
    let source = PRELUDE.to_owned() + &assertions.collect::<String>();
    // A compiler that has given up stops reading.
    let _ = child.stdin.take()?.write_all(source.as_bytes());
    let output = child.wait_with_output().ok()?;
    Some(if output.status.success() {
        String::new()
    } else {
        String::from_utf8_lossy(&output.stderr).into()
    })
}

#[test]
fn the_bindings_match_the_header() {
    if objections(&[]).is_none_or(|text| !text.is_empty()) {
        return missing(
            "level-zero-headers",
            "it needs `c++`, and level_zero/ze_api.h in SPIRL_LEVEL_ZERO_INCLUDE",
        );
    }
    let mut claims = api::claims();
    let text = objections(&claims).unwrap();
    assert!(text.is_empty(), "{text}");

    // The tag that other bindings have wrong.
    claims.retain(|(expression, _)| expression == "ZE_STRUCTURE_TYPE_MODULE_DESC");
    claims[0].1 = 0x1d;
    assert!(objections(&claims).unwrap().contains("static"));
}

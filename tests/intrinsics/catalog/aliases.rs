//! Finds the `#[doc(alias = "..")]` attributes in source files.

use std::{fs, path::Path};

pub fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The aliases in the files under a folder.
pub fn in_folder(folder: &Path) -> Vec<String> {
    let mut aliases = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            aliases.extend(in_folder(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            aliases.extend(in_source(&fs::read_to_string(path).unwrap()));
        }
    }
    aliases
}

fn in_source(source: &str) -> Vec<String> {
    let lines: Vec<_> = source
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let mut aliases = in_attributes(&lines);
    aliases.extend(in_macro_tables(&lines));
    aliases
}

/// The text between each pair of quotes.
fn quoted(code: &str) -> impl Iterator<Item = String> {
    code.split('"').skip(1).step_by(2).map(str::to_owned)
}

fn in_attributes(lines: &[&str]) -> Vec<String> {
    // Without its spaces, an attribute reads the same however it is laid out.
    let code: String = lines
        .iter()
        .flat_map(|line| line.split_whitespace())
        .collect();
    let mut aliases = Vec::new();
    for after in code.split("#[doc(alias").skip(1) {
        let (arguments, _) = after.split_once(']').expect("the attribute ends");
        aliases.extend(quoted(arguments));
    }
    aliases
}

/// A macro may write `#[doc(alias = $alias)]`, and take the names from its table. This gives the
/// one-word strings in each call of such a macro, if the call is at the top level of the same file.
fn in_macro_tables(lines: &[&str]) -> Vec<String> {
    let mut aliases = Vec::new();
    let mut aliasing_macros = Vec::new();
    let mut latest_macro = None;
    let mut is_in_table = false;
    for line in lines {
        if let Some(header) = line.strip_prefix("macro_rules! ") {
            latest_macro = header.strip_suffix(" {");
        } else if line.contains("#[doc(alias = $") {
            aliasing_macros.extend(latest_macro);
        } else if let Some(name) = line.strip_suffix("! {") {
            is_in_table = aliasing_macros.contains(&name);
        } else if *line == "}" {
            is_in_table = false;
        } else if is_in_table {
            aliases.extend(quoted(line).filter(|text| text.chars().all(is_in_name)));
        }
    }
    aliases
}

#[test]
fn only_aliases_count() {
    let source = r#"
// #[doc(alias = "commented")]
const NAME: &str = "quoted";
#[doc(
    alias = "first",
    alias = "second"
)]
#[doc(alias("third", "fourth"))]
fn f() {}
macro_rules! aliased {
    ($name:ident $alias:literal) => { #[doc(alias = $alias)] fn $name() {} };
}
aliased! {
    g "fifth"
}
other! {
    h "unrelated"
}
"#;
    assert_eq!(
        in_source(source),
        ["first", "second", "third", "fourth", "fifth"]
    );
}

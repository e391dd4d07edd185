//! `spec/api.txt` is the public interface as rustdoc shows it. A line that changes or goes is a break.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn text(html: &str) -> String {
    // A long declaration is folded under a summary.
    let parts = html.split('<').filter(|part| !part.starts_with("span>Show "));
    let plain: String = parts.map(|part| part.split_once('>').map_or(part, |(_, after)| after)).collect();
    let plain = plain.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").replace("&#39;", "'");
    let plain = plain.replace("where ", " where ");
    plain.split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(").replace(", )", ")")
}

/// The declaration on each page, and its methods and implementations, apart from those that the compiler supplies.
fn list(folder: &Path, module: &str, lines: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        if path.is_dir() {
            list(&path, &format!("{module}::{name}"), lines);
        } else if let Some((kind, item)) = name.split_once('.') {
            // These are listed elsewhere, or are another crate's.
            if module.contains("prelude") || ["f16", "bf16", "Pod", "Zeroable"].contains(&item) {
                lines.insert(format!("{module}::{item}"));
                continue;
            }
            let page = fs::read_to_string(&path).unwrap();
            let own = page.split("id=\"synthetic-implementations\"").next().unwrap();
            let mut add = |html: &str, start: &str, end: &str| {
                let parts = html.split(start).skip(1).map(|part| text(part.split(end).next().unwrap()));
                lines.extend(parts.map(|part| format!("{module}::{item}: {part}")));
            };
            add(own, "<pre class=\"rust item-decl\">", "</pre>");
            add(own, "<h3 class=\"code-header\">", "</h3>");
            if kind != "trait" {
                add(own.split("id=\"trait-implementations\"").next().unwrap(), "<h4 class=\"code-header\">", "</h4>");
            }
        }
    }
}

#[test]
fn the_listing_is_current_and_the_docs_draw_no_warning() {
    let mut cargo = Command::new(env!("CARGO"));
    let (target, crates) = (Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap(), ["spirl", "spirl_kernels"]);
    crates.iter().for_each(|name| _ = fs::remove_dir_all(target.join("doc").join(name)));
    cargo
        .args(["doc", "--quiet", "--no-deps", "--workspace", "--lib", "--exclude", "spirl-whisper", "--target-dir"])
        .arg(target);
    let output = cargo.current_dir(ROOT).env("RUSTDOCFLAGS", "-D warnings").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let (mut lines, path) = (BTreeSet::new(), format!("{ROOT}/spec/api.txt"));
    crates.iter().for_each(|name| list(&target.join("doc").join(name), name, &mut lines));
    if std::env::var_os("SPIRL_BLESS").is_some() {
        fs::write(&path, lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }
    let listed: BTreeSet<_> = fs::read_to_string(path).unwrap().lines().map(String::from).collect();
    let (gone, new): (Vec<_>, Vec<_>) = (listed.difference(&lines).collect(), lines.difference(&listed).collect());
    assert!(gone.is_empty() && new.is_empty(), "gone: {gone:#?}\nnew: {new:#?}\nSPIRL_BLESS=1 accepts that");
}

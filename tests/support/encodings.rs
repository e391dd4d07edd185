//! How a module encodes some instructions, in a form that a snapshot can hold.

use std::collections::{BTreeSet, HashMap};

use spirl::Module;

/// The distinct lines of a module that hold any of `words`, with constants and types spelt out and
/// other ids left out.
pub fn encodings(module: &Module, words: &[&str]) -> String {
    let text = module.disassemble();
    let definitions: HashMap<_, _> = text
        .lines()
        .filter_map(|line| line.split_once(" = "))
        .collect();
    let mut lines = BTreeSet::new();
    for line in text.lines() {
        if words.iter().any(|word| line.contains(word)) {
            let instruction = line.rsplit_once(" = ").map_or(line, |(_id, rest)| rest);
            let operands = instruction.split_whitespace();
            let spelt: Vec<_> = operands.map(|word| spell(word, &definitions)).collect();
            lines.insert(spelt.join(" ") + "\n");
        }
    }
    lines.into_iter().collect()
}

/// A constant's value, a type's name, `_` for any other id, or else the word itself.
fn spell(word: &str, definitions: &HashMap<&str, &str>) -> String {
    let Some(definition) = definitions.get(word) else {
        return word.into();
    };
    let definition: Vec<_> = definition.split_whitespace().collect();
    match definition[..] {
        ["OpConstant", _, value] => value.into(),
        ["OpTypeInt", bits, _] => format!("i{bits}"),
        ["OpTypeFloat", bits] => format!("f{bits}"),
        [opcode, ..] if let Some(name) = opcode.strip_prefix("OpType") => name.to_lowercase(),
        _ => "_".into(),
    }
}

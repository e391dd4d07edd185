//! Reads a format string far enough to know what it asks of each argument. What does not fit the
//! grammar in `std::fmt` is left for rustc to report.

/// How a format string names an argument.
#[derive(Debug, PartialEq)]
pub enum Reference {
    Position(usize),
    Name(String),
}

/// What a format string does with an argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It is a width or a precision, and so a `usize`.
    Count,
    /// It is printed through the trait of this name in `std::fmt`.
    Printed(&'static str),
    /// Its address is printed.
    Pointer,
}

/// One use of an argument.
#[derive(Debug, PartialEq)]
pub struct Demand {
    pub argument: Reference,
    pub role: Role,
}

/// Every use of an argument, in the order in which implicit positions are given out.
pub fn demands(mut text: &str) -> Vec<Demand> {
    let mut reader = Reader::default();
    while let Some((_, rest)) = text.split_once('{') {
        if let Some(after_escape) = rest.strip_prefix('{') {
            text = after_escape;
            continue;
        }
        let (name, rest) = rest.split_at(rest.find([':', '}']).unwrap_or(rest.len()));
        let rest = rest.strip_prefix(':').map_or(rest, skip_alignment);
        let Some((spec, rest)) = rest.split_once('}') else {
            break;
        };
        reader.placeholder(name.trim(), spec.trim_end());
        text = rest;
    }
    reader.demands
}

/// Passes over a fill and an alignment. Any character can be the fill, a brace too.
fn skip_alignment(spec: &str) -> &str {
    const ALIGNMENTS: [char; 3] = ['<', '^', '>'];
    let mut after_fill = spec.chars();
    after_fill.next();
    let with_fill = after_fill.as_str().strip_prefix(ALIGNMENTS);
    with_fill.or(spec.strip_prefix(ALIGNMENTS)).unwrap_or(spec)
}

/// Passes over a sign, `#` and `0`. A zero before `$` is the position of a width.
fn skip_flags(spec: &str) -> &str {
    let spec = spec.trim_start_matches(['+', '-', '#']);
    match spec.strip_prefix('0') {
        Some(rest) if !rest.starts_with('$') => rest,
        _ => spec,
    }
}

/// The role that the letters at the end of a placeholder stand for.
fn role(letters: &str) -> Role {
    Role::Printed(match letters {
        "?" | "x?" | "X?" => "Debug",
        "x" => "LowerHex",
        "X" => "UpperHex",
        "o" => "Octal",
        "b" => "Binary",
        "e" => "LowerExp",
        "E" => "UpperExp",
        "p" => return Role::Pointer,
        _ => "Display",
    })
}

#[derive(Default)]
struct Reader {
    demands: Vec<Demand>,
    /// The position that the next `{}` or `.*` takes.
    next_implicit: usize,
}

impl Reader {
    /// Notes a use of the argument that is written `name`, which may be empty or a number.
    fn demand(&mut self, name: &str, role: Role) {
        let argument = if name.is_empty() {
            self.next_implicit += 1;
            Reference::Position(self.next_implicit - 1)
        } else if let Ok(position) = name.parse() {
            Reference::Position(position)
        } else {
            Reference::Name(name.into())
        };
        self.demands.push(Demand { argument, role });
    }

    /// Reads `{name:spec}`, whose alignment is already gone.
    fn placeholder(&mut self, name: &str, spec: &str) {
        let mut rest = self.count(skip_flags(spec));
        if let Some(precision) = rest.strip_prefix('.') {
            rest = self.count(precision);
        }
        self.demand(name, role(rest));
    }

    /// Reads a width or a precision, and returns what follows it.
    fn count<'a>(&mut self, spec: &'a str) -> &'a str {
        if let Some((name, rest)) = spec.split_once('$')
            && !name.contains('.')
        {
            self.demand(name, Role::Count);
            rest
        } else if let Some(rest) = spec.strip_prefix('*') {
            self.demand("", Role::Count);
            rest
        } else {
            spec.trim_start_matches(|character: char| character.is_ascii_digit())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        let describe = |demand: Demand| match demand.argument {
            Reference::Position(position) => format!("{position} {:?}", demand.role),
            Reference::Name(name) => format!("{name} {:?}", demand.role),
        };
        demands(text).into_iter().map(describe).collect()
    }

    #[test]
    fn a_star_takes_its_position_before_the_value_does() {
        assert_eq!(read("{:.*e}"), ["0 Count", "1 Printed(\"LowerExp\")"]);
    }

    #[test]
    fn counts_go_by_name_or_by_position() {
        assert_eq!(
            read("{x:+0$.digits$?}"),
            ["0 Count", "digits Count", "x Printed(\"Debug\")"]
        );
    }

    #[test]
    fn escapes_and_fills_may_be_braces() {
        assert_eq!(read("{{{:}>#08x}}}"), ["0 Printed(\"LowerHex\")"]);
    }
}

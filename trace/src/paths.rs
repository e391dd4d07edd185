//! Reads the paths that `type_name` prints for functions.
//!
//! std does not promise their format, so a device function is identified by its type wherever that
//! is possible. The text is needed to name std's functions, and for a generic method of a trait's
//! impl. The forms are:
//!
//! | Function | Path |
//! |---|---|
//! | Free | `core::mem::swap<u32>` |
//! | Inherent | `core::option::Option<u32>::take`, or `core::num::<impl u32>::pow` |
//! | Of a trait | `<u32 as core::cmp::Ord>::min` |

/// What a character adds to the depth of angle brackets.
fn nesting(character: char) -> i32 {
    match character {
        '<' => 1,
        '>' => -1,
        _ => 0,
    }
}

/// The name of the function, if it is one of those of `bytemuck` that a device has.
fn of_bytemuck(path: &str) -> Option<&str> {
    let (name, _) = path.strip_prefix("bytemuck::")?.split_once('<')?;
    matches!(name, "cast" | "pod_read_unaligned").then_some(name)
}

/// Whether the function is std's, `half`'s or [`bytemuck`'s](of_bytemuck), or belongs to one of std's
/// traits or to `Zeroable`.
pub(crate) fn is_std(path: &str) -> bool {
    let owner = trait_of(path).unwrap_or(path);
    [
        "core::",
        "alloc::",
        "std::",
        "half::",
        "bytemuck::zeroable::",
    ]
    .iter()
    .any(|root| owner.starts_with(root))
        || of_bytemuck(path).is_some()
}

/// Whether the name of a source file is that of one of `core`'s.
pub(crate) fn is_in_core(file: &str) -> bool {
    file.replace('\\', "/").contains("library/core/src/")
}

/// What follows the outermost `as` in `<Type as Trait>::method`.
pub(crate) fn trait_of(path: &str) -> Option<&str> {
    let inside = path.strip_prefix('<')?;
    let mut depth = 0;
    for (at, character) in inside.char_indices() {
        depth += nesting(character);
        if depth == 0
            && let Some(rest) = inside[at..].strip_prefix(" as ")
        {
            return Some(rest);
        }
    }
    None
}

/// The top module and the name of a free function of `core`. A method gives its type or nothing
/// for a name. `bytemuck` counts as such a module.
pub(crate) fn free_function(path: &str) -> Option<(&str, &str)> {
    if let Some(name) = of_bytemuck(path) {
        return Some(("bytemuck", name));
    }
    let plain = path.strip_prefix("core::")?.split('<').next()?;
    let (module, _) = plain.split_once("::")?;
    let (_, name) = plain.rsplit_once("::")?;
    // `mem::transmute` is defined among the compiler's intrinsics.
    Some((
        if module == "intrinsics" {
            "mem"
        } else {
            module
        },
        name,
    ))
}

/// A std function's own name. Those of `mem` keep their module, since methods share their names.
pub(crate) fn std_name(path: &'static str) -> &'static str {
    if path.starts_with("core::mem::") {
        return path["core::".len()..].split('<').next().unwrap_or(path);
    }
    let plain = without_generics(path);
    let name = plain.rsplit("::").next().unwrap_or_default();
    // The result must be part of `path`, to live as long.
    match path.find(name) {
        Some(start) => &path[start..start + name.len()],
        None => path,
    }
}

pub(crate) fn without_generics(path: &str) -> String {
    let mut plain = String::new();
    let mut depth = 0;
    for character in path.chars() {
        if depth == 0 && nesting(character) == 0 {
            plain.push(character);
        }
        depth += nesting(character);
    }
    plain
}

/// Whether `closure` is in the function `<owner as Trait>::name<..>` that `callee` names. rustc
/// prints the closure in the same way, or as `module::<impl Trait for owner>::name<..>`, by where
/// the `impl` is.
pub(crate) fn encloses(callee: &str, owner: &str, closure: &str) -> bool {
    let Some(rest) = callee.strip_prefix(&format!("<{owner} as ")) else {
        return false;
    };
    let Some((bound, function)) = split_at_closing_bracket(rest) else {
        return false;
    };
    let name = function.split('<').next().unwrap_or(function);
    let heads = [
        format!("<{owner} as {bound}>{name}<"),
        format!("<impl {bound} for {owner}>{name}<"),
    ];
    let mut depth = 0;
    for (at, character) in closure.char_indices() {
        // Inside brackets, the same text would be part of a generic argument.
        if depth == 0 && heads.iter().any(|head| closure[at..].starts_with(head)) {
            return true;
        }
        depth += nesting(character);
    }
    false
}

/// Splits `Trait<A>>::name` round the bracket that closes nothing in it.
fn split_at_closing_bracket(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    text.split_once(|character| {
        depth += nesting(character);
        depth < 0
    })
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val as path;

    use super::*;

    #[test]
    fn names_of_std_are_read_from_this_rustcs_paths() {
        assert_eq!(std_name(path(&u32::pow)), "pow");
        assert_eq!(std_name(path(&Option::<Option<u8>>::take)), "take");
        assert_eq!(std_name(path(&<u32 as Ord>::min)), "min");
        assert_eq!(std_name(path(&std::mem::take::<u32>)), "mem::take");
    }

    #[test]
    fn free_functions_are_told_from_methods() {
        let zip = path(&std::iter::zip::<[u8; 1], [u8; 1]>);
        assert_eq!(free_function(zip), Some(("iter", "zip")));
        assert_eq!(
            free_function(path(&std::cmp::min::<u32>)),
            Some(("cmp", "min"))
        );
        assert_eq!(free_function(path(&<u32 as Ord>::min)), None);
        assert_ne!(free_function(path(&<[u8]>::swap)), Some(("slice", "swap")));
    }

    #[test]
    fn a_users_impl_of_stds_trait_counts_as_stds() {
        #[derive(Clone)]
        struct Own;

        assert!(is_std(path(&Own::clone)));
        assert!(!is_std(path(&nesting)));
        assert!(trait_of(path(&u32::pow)).is_none());
    }
}

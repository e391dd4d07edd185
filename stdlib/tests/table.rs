//! The table is consistent, and `spec/std.md` is made from it.

use std::fs;

use spirl_stdlib::{
    BinaryOp, Comparison, Family, HOST_CONSTANTS, LeftOut, Origin, Row, Takes, UnaryOp, rows,
};

const INTRODUCTION: &str = "\
# The standard library in device code

<!-- Made from stdlib/src/table.rs by `SPIRL_BLESS=1 cargo test -p spirl-stdlib`. Do not edit. -->

These are all the functions and methods of std that device code can call. Any other is refused at
its line. Each means what it does on the host in a release build. [floats.md](floats.md) has the
error bounds of float maths, and [language.md](language.md) the other differences.

A method can also be called by its path, as in `u32::count_ones(x)`, or passed by name, as in
`.map(f32::sqrt)`.
";

const NOTES: &str = "
## Where std leaves the result open

Here a device may differ from the host, and from a later release.

| Function | On a device |
|---|---|
| `binary_search` and its forms | Of equal elements, it finds the last |
| `sort_unstable` and its forms | Equal elements end in any order |
| `select_nth_unstable` and its forms | Each side ends in any order |
| A sort or a search, with a closure | The closure sees other pairs than on the host, and another number of them. An order that is not total gives some permutation, and no fault |
| `black_box` and the other hints | They do nothing |
| The `unchecked` forms | Arithmetic wraps, `to_int_unchecked` saturates, and an index is not checked. `unreachable_unchecked` is a fault |

## Cost

A function has the complexity that it has on the host, apart from those on this page. One invocation
sorts the whole slice, in place. A *network* has no branch and only constant indices, so a local
array stays in registers.

| Functions | With a constant length | Otherwise |
|---|---|---|
| `sort_unstable` and its forms | A network, up to 32 elements | Heapsort: O(n log n) |
| `select_nth_unstable` and its forms | A network, up to 32 elements | Quickselect: O(n) on average, and O(n log n) at worst |
| `sort` and its forms, which are stable | A network, up to 16 elements, and insertion up to 64 | A merge sort with no buffer: O(n log² n) |

`nth` and `skip` take constant time on ranges, on the elements, chunks and windows of a slice, and
on `repeat`. So they do through `rev`, `copied`, `cloned`, `enumerate`, `take`, `skip`, `step_by`,
`zip`, `chain` and `fuse`, and so in most cases do `count` and `last`. Through any other adapter,
such as `peekable`, `cycle` or `flatten`, they visit each item.

## Limits

| Function | Limit |
|---|---|
| `expect`, `expect_err` | The message is a string literal, which the fault does not show |
| `from`, `into`, `try_from`, `try_into` | Between the types above, or through your own `#[device]` impl of `From` or `TryFrom` |
| `sum`, `product` | On scalars other than `f16` and `bf16`, on `Wrapping` and `Saturating`, and on `Option`s and `Result`s of those. Or through your own `#[device]` impl of `Sum` or `Product` |
| `collect` | Through your own `#[device]` impl of `FromIterator` |
| `AsRef`, `AsMut` | The result is a slice |
| `sort`, `binary_search`, `min`, `max` and others that need `Ord` | A struct or an enum among the elements or the keys derives `PartialOrd`, or has a `#[device]` impl of it. A device orders it by that, with which `Ord` must agree |
| `cloned`, `fill`, `repeat`, `cycle`, `clone_from_slice` | `Clone` is derived, for the type and for each of its fields |
| `clone` | The same, or through your own `#[device]` impl |
| `as_chunks` and its forms | On a local array, the chunks start at a constant index that is a multiple of their size |
| `as_deref`, `as_deref_mut` | The contents are a reference |
| `mem::take`, `unwrap_or_default`, `get_or_insert_default` | `default` runs on the host. Passed by name, they work only on scalars, `Option`s and slices |
| `zeroed`, `transmute`, `transmute_copy`, `bytemuck::cast`, `pod_read_unaligned` | On numbers, and on arrays and structs of them |
";

/// Who has the function, and how it is called.
fn heading(row: &Row) -> String {
    let receiver = match row.takes {
        Some(Takes::Value) => "`self`",
        Some(Takes::Shared) => "`&self`",
        Some(Takes::Unique) => "`&mut self`",
        None => "",
    };
    match row.origin {
        Origin::Inherent => receiver.into(),
        Origin::Trait(name) => format!("`{name}`, {receiver}"),
        Origin::Associated(types) => types.into(),
        Origin::Module(name) => format!("`{name}`"),
    }
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    quoted.join(", ")
}

fn page() -> String {
    let mut page = String::from(INTRODUCTION);
    for family in Family::ALL {
        page += &format!("\n## {}\n\n| On | Functions |\n|---|---|\n", family.title());
        for group in family.rows().chunk_by(|a, b| heading(a) == heading(b)) {
            let names = list(group.iter().map(|row| row.name));
            page += &format!("| {} | {names} |\n", heading(&group[0]));
        }
    }

    let unary = UnaryOp::ALL.iter().map(|op| op.name());
    let binary = BinaryOp::ALL.iter().map(|op| op.name());
    let comparisons = Comparison::ALL.iter().map(|op| op.name());
    page += "\n## Operators, by path\n\n";
    page += &format!(
        "{}, as in `.fold(0, u32::add)`.\n\n\
         `Wrapping`, `Saturating` and `NonZero` have each operator that they have on the host.\n",
        list(unary.chain(binary).chain(comparisons))
    );
    page += "\n## Evaluated on the host\n\n";
    page += &format!(
        "{}. A call runs once, when the kernel is compiled, and stands as a constant.\n",
        list(HOST_CONSTANTS)
    );
    page += NOTES;
    page += "\n## Left out\n\n| Of | Functions | Why |\n|---|---|---|\n";
    for group in LeftOut::ALL {
        let (initial, rest) = group.why.split_at(1);
        let why = initial.to_uppercase() + rest;
        page += &format!("| {} | {} | {why} |\n", group.owners, list(group.names()));
    }
    page
}

#[test]
fn the_page_is_the_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../spec/std.md");
    if std::env::var_os("SPIRL_BLESS").is_some() {
        fs::write(path, page()).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page(),
        "spec/std.md is stale: run with SPIRL_BLESS=1"
    );
}

#[test]
fn no_row_hides_another_of_its_family() {
    for family in Family::ALL {
        for row in family.rows() {
            assert_eq!(family.find(row.name).unwrap().function, row.function);
        }
    }
}

/// The lowering goes by the variant, so a row with a neighbour's name would compile one method as
/// another.
#[test]
fn each_variant_is_spelt_as_its_function() {
    for row in rows() {
        let variant = format!("{:?}", row.function).to_lowercase();
        let expected = format!("({})", row.name.replace('_', ""));
        assert!(variant.ends_with(&expected), "{row:?}");
    }
}

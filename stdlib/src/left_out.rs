//! The stable functions of std's numbers, slices, iterators and their like that device code cannot
//! call. `spec/std.md` lists them, and a refusal gives the reason.

/// Functions that are left out for one reason.
#[derive(Debug)]
pub struct LeftOut {
    /// The types or the modules that have them, in Markdown.
    pub owners: &'static str,
    /// Their names, with spaces between.
    names: &'static str,
    /// The reason, and what to do instead.
    pub why: &'static str,
}

impl LeftOut {
    /// Every group.
    pub const ALL: &[Self] = &[
        Self {
            owners: "Iterators",
            names: "partition unzip",
            why: "a device has no heap to collect into; fill an array, with `array::from_fn` or a \
                  loop",
        },
        Self {
            owners: "Slices",
            names: "to_vec concat join sort_by_cached_key",
            why: "a device has no heap; work in place, or copy into an array",
        },
        Self {
            owners: "`ToOwned`",
            names: "to_owned",
            why: "a slice's copy needs a heap, and any other value's is its `clone`; call that, or \
                  copy the slice into an array",
        },
        Self {
            owners: "`Borrow` and `BorrowMut`",
            names: "borrow borrow_mut",
            why: "every type has it, so spirl cannot tell which impl is meant; write `&x` or \
                  `&mut x`, or use `AsRef` or `AsMut` for a slice",
        },
        Self {
            owners: "Slices",
            names: "as_ptr as_mut_ptr as_ptr_range as_mut_ptr_range align_to align_to_mut \
                    element_offset from_raw_parts from_raw_parts_mut",
            why: "a device has no raw pointers; keep an index, or use `cast_slice` to view \
                  memory as another type",
        },
        Self {
            owners: "Slices",
            names: "split_off split_off_mut split_off_first split_off_first_mut split_off_last \
                    split_off_last_mut",
            why: "its receiver is a `&mut` of a reference, which spirl cannot tell from a method \
                  of yours; use `split_at`, `split_first` or `split_last`, and assign the rest",
        },
        Self {
            owners: "Integers and bytes",
            names: "from_str_radix escape_ascii utf8_chunks",
            why: "a device has no text; work on the bytes",
        },
        Self {
            owners: "Iterators",
            names: "size_hint",
            why: "spirl keeps no bounds on an iterator's length; use `len` or `count`",
        },
        Self {
            owners: "Iterators",
            names: "cmp partial_cmp",
            why: "on an iterator, spirl cannot tell it from the method of `Ord`; use `lt`, `eq` or \
                  `gt`, or compare slices",
        },
        Self {
            owners: "`PartialEq` and `PartialOrd`",
            names: "eq ne lt le gt ge",
            why: "only an iterator has it as a method; write the operator, or call it by its path",
        },
        Self {
            owners: "The traits of operators",
            names: "add sub mul div rem neg not bitand bitor bitxor shl shr add_assign sub_assign \
                    mul_assign div_assign rem_assign bitand_assign bitor_assign bitxor_assign \
                    shl_assign shr_assign index index_mut",
            why: "it is a method only where its trait is imported, so spirl cannot tell it from \
                  one of yours; write the operator",
        },
        Self {
            owners: "`Clone`",
            names: "clone_from",
            why: "every reference has it too, so spirl cannot tell it from a method of yours; \
                  assign the result of `clone`",
        },
        Self {
            owners: "`Option`, slices and `mem`",
            names: "as_pin_ref as_pin_mut write_copy_of_slice write_clone_of_slice \
                    assume_init_drop assume_init_ref assume_init_mut",
            why: "`Pin` and `MaybeUninit` are not device types; use plain values",
        },
        Self {
            owners: "`RangeBounds`",
            names: "start_bound end_bound",
            why: "`Bound` is not a device type; read the range's `start` and `end`",
        },
        Self {
            owners: "`mem`",
            names: "size_of_val align_of_val",
            why: "it asks about a type that a device does not keep; use `size_of` or `align_of`",
        },
        Self {
            owners: "Numbers and `mem`",
            names: "min_value max_value abs_sub min_align_of min_align_of_val uninitialized",
            why: "it is deprecated; use what rustc's warning suggests",
        },
    ];

    /// The group that has a function of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL
            .iter()
            .find(|group| group.names().any(|it| it == name))
    }

    /// The names of its functions.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split_whitespace()
    }

    /// The message that refuses a call of one of them.
    pub fn refusal(&self, name: &str) -> String {
        format!("device code cannot call std's `{name}`: {}", self.why)
    }
}

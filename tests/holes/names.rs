//! A name means what rustc resolves it to, however it is spelled.

use std::mem::swap as replace;

use spirl::prelude::*;

use self::{Sign::Minus as Negative, maths::double as abs};

mod maths {
    #[spirl::device]
    pub fn double(x: f32) -> f32 {
        x * 2.0
    }
}

// A module and a function of one name, as in `pub use softmax::softmax`.
mod triple {
    #[spirl::device]
    pub fn triple(x: f32) -> f32 {
        x * 3.0
    }
}

use triple::triple;

#[derive(DeviceType, Clone, Copy, PartialEq)]
enum Sign {
    Plus,
    Minus,
}

#[derive(DeviceType, Clone, Copy)]
struct Wish(f32);

#[device]
impl Wish {
    fn expect(self, more: f32) -> f32 {
        self.0 + more
    }
}

static TABLE: [f32; 2] = [10.0, 20.0];

/// Has the name of a function of std, which no macro can refuse.
fn max(a: f32, _: f32) -> f32 {
    a
}

/// Each function has a local of the macro's own, which is spelled as the caller's is.
macro_rules! hygienic {
    ($theirs:ident) => {
        #[device]
        fn shadows($theirs: f32) -> f32 {
            let y = 100.0;
            let f = || y - $theirs;
            f()
        }

        #[device]
        fn in_one_pattern(first: f32) -> f32 {
            let $theirs = first * 10.0;
            let outer = $theirs;
            let (y, $theirs) = (first, 1.0);
            outer + y - $theirs
        }
    };
}

hygienic!(y);

mod forbids_unsafe {
    #![forbid(unsafe_code)]

    use spirl as renamed;

    #[derive(renamed::DeviceType)]
    #[spirl(crate = renamed)]
    pub struct Cell(pub f32);

    #[renamed::device(crate = renamed)]
    pub fn read(cell: Cell) -> f32 {
        super::maths::double(cell.0.abs())
    }
}

#[device]
#[allow(unsafe_code)]
fn unchecked(x: &[f32]) -> f32 {
    // SAFETY: the input has four elements.
    unsafe { *x.get_unchecked(1) }
}

#[derive(DeviceType, Clone, Copy)]
enum Shape<T> {
    Dot,
    Line(T),
    Ring(T),
    Tile { side: T },
    Cube { side: T },
}

mod honest {
    use super::Shape::*;

    cases! {
        variants_without_their_enum: |x| {
            let shapes = [Dot, Line(x[0]), Ring(x[1]), Tile { side: x[2] }, Cube { side: x[3] }];
            let (mut sum, pair) = (0.0, (1, Some(&shapes[1])));
            for (i, shape) in shapes.iter().enumerate() {
                sum += match (i, shape) {
                    (_, Line(y) | Ring(y)) => *y,
                    (3, &Tile { side }) => side * 10.0,
                    _ => f32::from(matches!(shapes[i], Dot) || matches!(*shape, Cube { .. })),
                };
            }
            let Some(Line(length)) = pair.1 else { return 0.0 };
            if let [Dot, rest @ ..] = shapes { sum + length + rest.len() as f32 } else { sum }
        };
    }
}

mod swapped {
    use super::{
        Shape::{self, Cube as Tile, Ring as Line},
        Sign::{self, Minus as Plus},
    };

    mod constants {
        #[allow(non_upper_case_globals)]
        pub const Minus: super::Sign = super::Sign::Plus;
    }

    cases! {
        pattern: |x| {
            if let Plus = Sign::Plus { x[0] } else { x[1] }
        } => "`Plus` here is not `Sign::Plus`";
        nested_pattern: |x| match &[Some(Shape::Line(x[0]))][0] {
            Some(Line(y)) => *y,
            _ => 0.0,
        } => "`Line` here is not";
        constant: |x| {
            if matches!(Sign::Plus, constants::Minus) {
                x[0]
            } else {
                x[1]
            }
        } => "`Minus` here is not";
        constructor: |x| f32::from(matches!(Line(x[0]), Shape::Line(_))) => "`Line` here is not";
        constructor_with_names: |x| {
            f32::from(matches!(Tile { side: x[0] }, Shape::Dot))
        } => "`Tile` here is not";
    }
}

cases! {
    locals_of_a_macro: |x| shadows(x[0]);
    locals_of_a_macro_in_one_pattern: |x| in_one_pattern(x[0]);
    renamed_device_function: |x| abs(x[2]) + triple(x[0]);
    renamed_function_of_std: |x| {
        let (mut a, mut b) = (x[0], x[1]);
        replace(&mut a, &mut b);
        a - b
    };
    host_function_with_a_name_from_std: |x| max(x[0], x[1]) => "max` is not device code";
    renamed_variant_as_a_value: |x| match if x[0] > 0.0 { Negative } else { Sign::Plus } {
        Sign::Plus => 1.0,
        Sign::Minus => 2.0,
    };
    renamed_variant_as_a_pattern: |x| match if x[0] > 0.0 { Sign::Minus } else { Sign::Plus } {
        Negative => 1.0,
        Sign::Plus => 2.0,
    } => "has no variant `Negative`";
    local_with_a_capital: |x| {
        #[allow(non_snake_case)]
        let (Scale, k) = (x[0], 2.0);
        #[allow(non_snake_case)]
        let N = x[1];
        Scale * k + N
    };
    local_that_hides_a_function: |x| {
        let triple = |y: f32| y;
        triple(x[0])
    };
    static_table: |x| TABLE[usize::from(x[0] > 0.0)];
    own_method_named_expect: |x| Wish(x[0]).expect(x[1]);
    halves_are_primitives: |x| f16::from_f32(x[3]).to_f32() + bf16::from_f32(x[2]).to_f32();
    unsafe_code_is_the_users_alone: |x| {
        forbids_unsafe::read(forbids_unsafe::Cell(x[2])) + unchecked(x)
    };
}

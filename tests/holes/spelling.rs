//! The macros take `f32` or `global_id` to mean what it usually does. A program in which it does
//! not is refused, and a user's trait still comes before a slice's method where rustc says so.

mod own_primitive {
    #[derive(spirl::DeviceType, Clone, Copy)]
    pub struct Loose(pub f32);

    #[allow(non_camel_case_types)]
    type u16 = Loose;

    #[spirl::device]
    impl PartialEq for Loose {
        fn eq(&self, _: &Self) -> bool {
            true
        }
    }

    #[spirl::device]
    fn first_two_agree(values: &[u16]) -> bool {
        values[0] == values[1]
    }

    cases! {
        variable: |x| {
            let a: u16 = Loose(x[0]);
            let b: u16 = Loose(x[1]);
            f32::from(a == b)
        } => "not the kind of number";
        element: |x| {
            f32::from(first_two_agree(&[Loose(x[0]), Loose(x[1])]))
        } => "not the kind of number";
    }
}

mod another_primitive {
    #[allow(non_camel_case_types)]
    type u16 = u64;

    cases! {
        of_the_same_kind: |x| (x[1] as u16 * 100_000) as f32;
    }
}

mod own_position {
    use super::own_primitive::Loose;

    #[derive(spirl::DeviceType)]
    struct Position {
        x: Loose,
    }

    #[spirl::device]
    fn local_id(x: Loose) -> Position {
        Position { x }
    }

    cases! {
        axis: |x| {
            f32::from(local_id(Loose(x[0])).x == local_id(Loose(x[1])).x)
        } => "not the kind of number";
    }
}

mod unique_slice {
    trait Count {
        fn len(self) -> usize;
    }

    #[spirl::device]
    impl Count for &mut [f32] {
        fn len(self) -> usize {
            77
        }
    }

    cases! {
        length: |x| {
            let mut values = [x[0]; 2];
            let unique: &mut [f32] = &mut values;
            (unique.len() + x.len()) as f32
        };
    }
}

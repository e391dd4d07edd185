//! Closures capture what rustc has them capture.

use spirl::prelude::*;

/// Not `Copy`.
#[derive(DeviceType)]
struct Token {
    value: f32,
    spare: f32,
}

#[device]
fn spend(token: Token) -> f32 {
    token.value
}

#[device]
fn call_twice(mut f: impl FnMut() -> f32) -> f32 {
    f() * 100.0 + f()
}

#[device]
fn lend(f: impl Fn(&f32) -> f32, x: f32) -> f32 {
    f(&x)
}

#[derive(DeviceType)]
struct Cursor<'a> {
    at: &'a f32,
    steps: f32,
}

#[device]
impl<'a> Cursor<'a> {
    fn jump(&mut self, to: &'a f32) {
        self.at = to;
    }

    fn steps(&self) -> f32 {
        self.steps
    }
}

#[device]
fn jump<'a>(cursor: &mut Cursor<'a>, to: &'a f32) {
    cursor.at = to;
}

cases! {
    method_moves_a_reference_on: |x| {
        let mut cursor = Cursor { at: &x[0], steps: 0.0 };
        let f = || *cursor.at;
        cursor.jump(&x[1]);
        f()
    } => "`cursor` changes here";
    function_moves_a_reference_on: |x| {
        let cursor = &mut Cursor { at: &x[0], steps: 0.0 };
        let f = || *cursor.at;
        jump(cursor, &x[1]);
        f()
    } => "`cursor` changes here";
    pattern_moves_a_reference_on: |x| {
        let mut cursor = Cursor { at: &x[0], steps: 0.0 };
        let f = || *cursor.at;
        let Cursor { ref mut at, .. } = cursor;
        *at = &x[1];
        f()
    } => "`cursor` changes here";
    method_only_reads: |x| {
        let cursor = &mut Cursor { at: &x[0], steps: x[1] };
        let f = || *cursor.at;
        cursor.steps() + cursor.at.abs() + f()
    };
    move_copies_at_once: |x| {
        let mut y = x[0];
        let f = move || y;
        y = 50.0;
        f() + y
    };
    move_keeps_its_own_state: |x| {
        let mut y = x[0];
        let mut f = move || { y += 1.0; y };
        f() * 100.0 + f() * 10.0 + y
    };
    each_copy_has_its_own_state: |x| {
        let mut y = x[0];
        let f = move || { y += 1.0; y };
        call_twice(f) * 2.0 + call_twice(f)
    };
    reference_parameter: |x| lend(|y| *y * 2.0, x[0]);
    other_field_changes: |x| {
        let mut token = Token { value: x[0], spare: 0.0 };
        let f = || token.value;
        token.spare = x[1];
        f() + token.spare
    };
    variable_changes_after_the_last_call: |x| {
        let mut token = Token { value: x[0], spare: 0.0 };
        for _ in 0..2 {
            let f = || token.value + 1.0;
            let next = Some(1.0).map(|y| y + token.value);
            token.value = f();
            token.value += next.unwrap();
        }
        token.value
    };
    moved_variable_is_refilled: |x| {
        let mut token = Token { value: x[0], spare: 0.0 };
        let f = || spend(token);
        token = Token { value: x[1], spare: 0.0 };
        f() * 100.0 + token.value
    } => "`token` changes here";
    moved_field_is_refilled: |x| {
        let mut pair = (Token { value: x[0], spare: 0.0 }, 1.0);
        let f = || spend(pair.0);
        let g = || f() * 100.0;
        pair.0 = Token { value: x[1], spare: 0.0 };
        g() + pair.0.value
    } => "`pair` changes here";
    reference_moves_on: |x| {
        let mut r = &x[0];
        let f = || *r;
        r = &x[1];
        f() * 100.0 + *r
    } => "`r` changes here";
    reference_moves_on_in_a_loop: |x| {
        let (mut r, mut sum) = (&x[0], 0.0);
        let f = || *r;
        for next in x {
            sum += f();
            r = next;
        }
        sum + *r
    } => "`r` changes here";
    reference_moves_on_under_an_iterator: |x| {
        let (mut r, mut sum) = (&x[0], 0.0);
        for y in (0..3).map(|i| *r + i as f32) {
            sum += y;
            r = &x[1];
        }
        sum + *r
    } => "`r` changes here";
    closure_is_used_up_before_the_loop: |x| {
        let mut pair = [x[0], x[1]];
        for (y, i) in x.iter().zip(0..(0..3).filter(|&i| pair[i % 2] > 5.0).count() + 2) {
            pair = [pair[1] + y, i as f32];
        }
        pair[0]
    };
    one_closure_is_used_up_and_another_lives: |x| {
        let (mut r, mut sum) = (&x[0], 0.0);
        for y in (0..(0..3).filter(|_| *r > 0.0).count()).map(|i| *r + i as f32) {
            sum += y;
            r = &x[1];
        }
        sum + *r
    } => "`r` changes here";
    closure_lives_inside_a_call_that_gives_a_number: |x| {
        x.iter().fold(0.0, |sum, next| {
            let mut r = &x[0];
            let f = || *r;
            r = next;
            sum + f() * 100.0 + *r
        })
    } => "`r` changes here";
}

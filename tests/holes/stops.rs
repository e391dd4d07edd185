//! Refusals that stop a probe part of the way through. Each is an error even where panics abort.

use spirl::prelude::*;

#[derive(DeviceType)]
struct Host(u32);

impl Host {
    fn inverse(self) -> f32 {
        (1000 / self.0) as f32
    }
}

impl Default for Host {
    fn default() -> Self {
        panic!("there is no default")
    }
}

#[device]
fn total(items: impl Iterator<Item = f32>) -> f32 {
    items.sum()
}

#[device]
fn nested(x: f32) -> f32 {
    Host(x as u32).inverse()
}

cases! {
    host_method_panics: |x| nested(x[0]) => "the method `inverse` of";
    error_names_the_calls: |x| nested(x[0]) => "called from `case`";
    constant_panics: |x| x[Host::default().0 as usize] => "computed on the host";
    iterator_has_no_placeholder: |x| {
        total(&mut x.iter().map(|y| y + 1.0))
    } => "an iterator that holds a closure";
    value_is_too_large: |x| x[0] + shared::<[f32; 1 << 28]>()[0] => "fits no device";
}

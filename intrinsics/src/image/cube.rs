//! The portable filter of a cube, which takes texels from the next face where a sample overhangs
//! its own.

use spirl_macros::device;
use spirl_targets::image::Header;

use super::{
    sample::{add, locate},
    texel::fetch,
};

/// The face that a direction points at. They are numbered +x, −x, +y, −y, +z, −z. In a tie, z wins
/// over y, and y over x.
#[device]
fn face([x, y, z]: [f32; 3]) -> u32 {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        4 + (z < 0.0) as u32
    } else if y.abs() >= x.abs() {
        2 + (y < 0.0) as u32
    } else {
        (x < 0.0) as u32
    }
}

/// A vector's components along a face's x, its y, and its outward normal.
#[device]
fn to_face(face: u32, [x, y, z]: [f32; 3]) -> [f32; 3] {
    match face {
        0 => [-z, -y, x],
        1 => [z, -y, -x],
        2 => [x, z, y],
        3 => [x, -z, -y],
        4 => [x, -y, z],
        _ => [-x, -y, -z],
    }
}

/// The inverse of [`to_face()`].
#[device]
fn from_face(face: u32, [s, t, normal]: [f32; 3]) -> [f32; 3] {
    match face {
        0 => [normal, -t, -s],
        1 => [-normal, -t, s],
        2 => [s, normal, t],
        3 => [s, -normal, -t],
        4 => [s, -t, normal],
        _ => [-s, -t, -normal],
    }
}

/// How far the point on the face moves when the direction moves by `gradient`.
#[device]
pub fn on_face(direction: [f32; 3], gradient: [f32; 3]) -> [f32; 3] {
    let face = face(direction);
    let [s, t, normal] = to_face(face, direction);
    let [ds, dt, outward] = to_face(face, gradient);
    [
        0.5 * (ds - s / normal * outward) / normal,
        0.5 * (dt - t / normal * outward) / normal,
        0.0,
    ]
}

/// The texel of a face that is nearest to an index.
#[device]
fn clamped(image: &Header, face: u32, [x, y]: [i32; 2]) -> [u32; 4] {
    let last = image.size[0] - 1;
    let x = (x.max(0) as u32).min(last);
    let y = (y.max(0) as u32).min(last);
    fetch(image, [x, y, face])
}

/// Filters within one level of a cube.
#[device]
pub fn in_level(image: &Header, is_linear: bool, direction: [f32; 3]) -> [u32; 4] {
    let own = face(direction);
    let extent = image.size[0];
    let [s, t, normal] = to_face(own, direction);
    let (x, right) = locate(0.5 * (s / normal) + 0.5, extent, is_linear);
    let (y, down) = locate(0.5 * (t / normal) + 0.5, extent, is_linear);
    if !is_linear {
        return clamped(image, own, [x, y]);
    }
    // No texel lies beyond a corner, so the three that meet there share its weight.
    let mut sum = [0.0; 4];
    let mut mean = [0.0; 4];
    let mut beyond = 0.0;
    for corner in 0..4i32 {
        let index = [x + (corner & 1), y + (corner >> 1)];
        let x_weight = if corner & 1 == 0 { 1.0 - right } else { right };
        let y_weight = if corner < 2 { 1.0 - down } else { down };
        let weight = x_weight * y_weight;
        let [off_x, off_y] = index.map(|at| at as u32 >= extent);
        if off_x && off_y {
            beyond = weight;
            continue;
        }
        // In half texels from the cube's centre, which floats hold exactly, a texel folds over the
        // edge.
        let last = (extent - 1) as f32;
        let [s, t] = index.map(|at| 2.0 * at as f32 - last);
        let outward = if off_x || off_y { last } else { last + 1.0 };
        let centre = from_face(own, [s, t, outward]);
        let face = face(centre);
        let [s, t, _] = to_face(face, centre);
        let folded = [(0.5 * (s + last)) as i32, (0.5 * (t + last)) as i32];
        let texel = clamped(image, face, folded);
        (sum, mean) = (add(sum, weight, texel), add(mean, 1.0 / 3.0, texel));
    }
    add(sum, beyond, mean.map(f32::to_bits)).map(f32::to_bits)
}

//! Euler angles, to and from rotations.
//!
//! An intrinsic order turns about the axes as each rotation has left them, so its first rotation
//! stands leftmost. An extrinsic one turns about fixed axes, and is the intrinsic order backwards.

use glam::{EulerRot, Mat3, Quat, Vec3};
use spirl_macros::{DeviceType, device};

use super::{
    matrix::{Square, entries},
    quaternion::{about_axis, compose},
    transform::from_quat,
};

#[derive(Clone, Copy, DeviceType)]
struct Order {
    /// The number of the axis of each rotation in the product, from the left.
    axes: [usize; 3],
    is_extrinsic: bool,
}

/// Each `EulerRot`, by its discriminant.
const ORDERS: [Order; 24] = {
    const X: usize = 0;
    const Y: usize = 1;
    const Z: usize = 2;
    let mut table = [Order {
        axes: [X; 3],
        is_extrinsic: false,
    }; 24];
    macro_rules! orders {
        ($($intrinsic:ident $extrinsic:ident: $a:ident $b:ident $c:ident;)*) => {$(
            table[EulerRot::$intrinsic as usize].axes = [$a, $b, $c];
            table[EulerRot::$extrinsic as usize] = Order { axes: [$c, $b, $a], is_extrinsic: true };
        )*};
    }
    orders! {
        XYZ XYZEx: X Y Z;
        XZY XZYEx: X Z Y;
        YXZ YXZEx: Y X Z;
        YZX YZXEx: Y Z X;
        ZXY ZXYEx: Z X Y;
        ZYX ZYXEx: Z Y X;
        XYX XYXEx: X Y X;
        XZX XZXEx: X Z X;
        YXY YXYEx: Y X Y;
        YZY YZYEx: Y Z Y;
        ZXZ ZXZEx: Z X Z;
        ZYZ ZYZEx: Z Y Z;
    }
    table
};

/// Turns angles as an order names them into the angles of its product, or back.
#[device]
fn arranged(order: Order, a: f32, b: f32, c: f32) -> (f32, f32, f32) {
    if order.is_extrinsic {
        (c, b, a)
    } else {
        (a, b, c)
    }
}

#[device]
pub(super) fn to_quat(order: EulerRot, a: f32, b: f32, c: f32) -> Quat {
    let order = ORDERS[order as usize];
    let (a, b, c) = arranged(order, a, b, c);
    let left = about_axis(Vec3::AXES[order.axes[0]], a);
    let middle = about_axis(Vec3::AXES[order.axes[1]], b);
    let right = about_axis(Vec3::AXES[order.axes[2]], c);
    compose(compose(left, middle), right)
}

#[device]
pub(super) fn of_quat(q: Quat, order: EulerRot) -> (f32, f32, f32) {
    of_matrix::<Mat3, 3>(&from_quat(q), order)
}

/// The angles of the rotation in a matrix's top left corner.
///
/// The right rotation leaves its own axis alone, so that axis's column gives the other two angles.
/// Likewise the left axis's row gives the right angle. Of the two solutions, it picks glam's.
#[device]
pub(super) fn of_matrix<M: Square<N>, const N: usize>(m: &M, order: EulerRot) -> (f32, f32, f32) {
    /// Below this, the outer axes coincide, and the left rotation stands for both.
    const LOCKED: f32 = 16.0 * f32::EPSILON;

    let order = ORDERS[order as usize];
    let [i, j, right_axis] = order.axes;
    let k = 3 - i - j;
    let columns = entries(*m);
    let at = |row: usize, column: usize| columns[column][row];
    let norm = |x: f32, y: f32| f32::sqrt(x * x + y * y);

    // Each angle is a sine and a cosine, times a factor. The outer ones have the same factor.
    let (mut left, middle, mut right) = if right_axis == i {
        let left = [at(j, i), at(k, i)];
        (
            left,
            [norm(left[0], left[1]), at(i, i)],
            [at(i, j), -at(i, k)],
        )
    } else {
        let right = [at(i, j), at(i, i)];
        (
            [at(j, k), at(k, k)],
            [-at(i, k), norm(right[0], right[1])],
            right,
        )
    };
    let factor = if right_axis == i {
        middle[0]
    } else {
        middle[1]
    };
    if factor <= LOCKED {
        left = [-at(k, j), at(j, j)];
        right = [0.0, 1.0];
    }
    let sense = if j == (i + 1) % 3 { -1.0f32 } else { 1.0 };
    let angle = |[sine, cosine]: [f32; 2]| sense * f32::atan2(sine, cosine);
    arranged(order, angle(left), angle(middle), angle(right))
}

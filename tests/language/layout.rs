//! Structs in memory are laid out as on the host, and buffers alias only as Rust allows.

use std::mem::offset_of;

use spirl::{Zeroable, prelude::*};
use spirl_test_support::*;

#[derive(DeviceType, Pod, Zeroable, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Vertex {
    position: [f32; 3],
    material: u16,
    flags: u8,
    /// `Pod` allows no padding.
    spare: u8,
}

#[derive(DeviceType, Pod, Zeroable, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Block {
    scale: f16,
    nibbles: [u8; 16],
}

#[derive(DeviceType, Pod, Zeroable, Clone, Copy)]
#[repr(C, packed)]
struct Packed {
    tag: u8,
    count: usize,
    weight: f32,
}

fn blocks() -> [Block; 3] {
    [1, 2, 3].map(|n| Block {
        scale: f16::from(n),
        nibbles: std::array::from_fn(|i| n * 50 + i as u8),
    })
}

#[device]
fn edit(i: usize, vertices: &mut [Vertex], blocks: &mut [Block], packed: &mut [Packed]) {
    vertices[i].material = 513;
    vertices[i + 1].position[i] = vertices[i].position[2] + f32::from(vertices[0].flags);
    blocks[i].nibbles[15 * i] = blocks[i + 1].nibbles[0] >> 4;
    blocks[i + 1].scale = blocks[i].scale * blocks[i + 1].scale;
    packed[i].count += packed[i + 1].weight as usize;
    packed[0] = Packed {
        tag: 9,
        ..packed[i]
    };
}

#[kernel(workgroup = 1)]
fn edit_fields(
    #[comptime] known: Option<usize>,
    i: usize,
    vertices: &mut [Vertex],
    blocks: &mut [Block],
    packed: &mut [Packed],
) {
    edit(known.unwrap_or(i), vertices, blocks, packed);
}

#[test]
fn writing_a_field_leaves_the_others() {
    assert_eq!(
        [
            offset_of!(Vertex, material),
            offset_of!(Vertex, flags),
            size_of::<Vertex>()
        ],
        [12, 14, 16]
    );
    assert_eq!([size_of::<Block>(), size_of::<Packed>()], [18, 13]);
    let vertices = [1, 2, 3].map(|n| Vertex {
        position: [0.5, 1.5, n.into()],
        material: 7,
        flags: n,
        spare: !n,
    });
    let packed = [1, 2, 3].map(|n| Packed {
        tag: n,
        count: usize::from(n) << 33,
        weight: n.into(),
    });
    let mut expected = (vertices, blocks(), packed);
    edit(1, &mut expected.0, &mut expected.1, &mut expected.2);
    on_every_pipeline(|device| {
        for known in [None, Some(1)] {
            let mut v = device.upload(&vertices).unwrap();
            let mut b = device.upload(&blocks()).unwrap();
            let mut p = device.upload(&packed).unwrap();
            edit_fields::launch(device, Grid::threads(1), known, 1, &mut v, &mut b, &mut p)
                .unwrap();
            assert_eq!(
                (v.read().unwrap(), b.read().unwrap()),
                (expected.0.into(), expected.1.into())
            );
            assert_eq!(
                bytemuck::cast_slice::<_, u8>(&p.read().unwrap()),
                bytemuck::bytes_of(&expected.2)
            );
        }
    });
}

#[kernel(workgroup = 3)]
fn rotate_blocks(from: &[Block], to: &mut [Block]) {
    let (staged, i) = (shared::<[Block; 3]>(), local_id().x);
    staged[i] = from[i];
    barrier();
    let mut local = [staged[0]; 2];
    local[i % 2] = staged[(i + 1) % 3];
    to[i] = local[i % 2];
}

#[test]
fn a_struct_passes_through_every_kind_of_memory() {
    let [a, b, c] = blocks();
    on_every_pipeline(|device| {
        let mut to = device.zeros(3).unwrap();
        rotate_blocks::launch(
            device,
            Grid::threads(3),
            &device.upload(&blocks()).unwrap(),
            &mut to,
        )
        .unwrap();
        assert_eq!(to.read().unwrap(), [b, c, a]);
    });
}

/// Device code has no addresses, so the table holds an offset.
#[kernel(workgroup = 1)]
fn follow(table: &[usize], halves: &mut [u16]) {
    halves[0] = halves[table[0]];
}

#[test]
fn each_load_has_its_own_alignment() {
    on_every_pipeline(|device| {
        let mut halves = device.upload(&[0, 0, 0, 513]).unwrap();
        follow::launch(
            device,
            Grid::threads(1),
            &device.upload(&[3]).unwrap(),
            &mut halves,
        )
        .unwrap();
        assert_eq!(halves.read().unwrap()[0], 513);
    });
    let text = follow::compile(&Target::vulkan()).unwrap().disassemble();
    let loads = text
        .lines()
        .filter(|line| line.contains("OpLoad") && line.contains("Aligned"));
    assert_eq!(
        loads
            .map(|line| line.rsplit(' ').next().unwrap())
            .collect::<Vec<_>>(),
        ["8", "2"],
        "{text}"
    );
}

#[kernel(workgroup = 3)]
fn add_to(from: &[u8], to: &mut [u8]) {
    to[global_id().x] += from[global_id().x];
}

/// One range as both `&` and `&mut` is a borrow error, which a doctest of the crate pins.
#[test]
fn disjoint_halves_of_a_buffer_are_two_arguments() {
    on_every_pipeline(|device| {
        let mut buffer = device.upload(&[1, 2, 3, 10, 20, 30]).unwrap();
        let (low, mut high) = buffer.split_at_mut(3).unwrap();
        add_to::launch(device, Grid::threads(3), &low, &mut high).unwrap();
        assert_eq!(buffer.read().unwrap(), [1, 2, 3, 11, 22, 33]);
    });
}

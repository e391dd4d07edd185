//! Pipes and task sequences: emulated on every device, and native in the modules for an FPGA.

use std::collections::VecDeque;

use spirl::{
    Task, TaskSequence, Zeroable,
    pipe::{self, Pipe, Reader, Writer},
    prelude::*,
};
use spirl_test_support::*;

/// Six bytes, so that packets straddle words.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Packet {
    writer: u16,
    turn: u16,
    check: [u8; 2],
}

#[device]
fn packet(writer: usize, turn: usize) -> Packet {
    Packet {
        writer: writer as u16,
        turn: turn as u16,
        check: [writer as u8 ^ 0x5a, turn as u8 + 1],
    }
}

const ROOM: usize = 700;

/// Each invocation offers four packets, and counts those that went in.
#[kernel(workgroup = 64)]
fn offer(to: &mut [Writer<Packet, ROOM>], sent: &mut [usize]) {
    let me = global_id().x;
    sent[me] = (0..4)
        .filter(|&turn| pipe::try_write(to, packet(me, turn)))
        .count();
}

/// Each invocation asks for four packets.
#[kernel(workgroup = 64)]
fn take(from: &mut [Reader<Packet, ROOM>], out: &mut [[Packet; 4]]) {
    for to in &mut out[global_id().x] {
        if let Some(packet) = pipe::try_read(from) {
            *to = packet;
        }
    }
}

#[test]
fn many_invocations_share_each_end() {
    native_and_portable(|device| {
        let mut pipe = Pipe::new(device).unwrap();
        // Room to spare, then too little, and then round the ring.
        for (writers, readers) in [(128, 192), (1024, 1024), (256, 256)] {
            let mut sent = device.zeros(writers).unwrap();
            let mut out = device.zeros(readers).unwrap();
            offer::launch(
                device,
                Grid::threads(writers),
                &mut pipe.writer(),
                &mut sent,
            )
            .unwrap();
            assert_eq!(pipe.pending().unwrap(), ROOM.min(4 * writers));
            take::launch(device, Grid::threads(readers), &mut pipe.reader(), &mut out).unwrap();
            assert_eq!(pipe.pending().unwrap(), 0);

            let sent = sent.read().unwrap();
            let out = out.read().unwrap();
            let is_sent = |packet: &Packet| *packet != Packet::zeroed();
            // One reader sees one writer's packets in the order that they were written.
            for own in &out {
                for (earlier, later) in own.iter().zip(&own[1..]) {
                    if is_sent(later) && earlier.writer == later.writer {
                        assert!(earlier.turn < later.turn, "{own:?}");
                    }
                }
            }
            let mut taken: Vec<_> = out.concat().into_iter().filter(is_sent).collect();
            taken.sort_by_key(|packet| (packet.writer, packet.turn));
            let sent_by = |writer: usize| (0..sent[writer]).map(move |turn| packet(writer, turn));
            assert_eq!(taken, Vec::from_iter((0..writers).flat_map(sent_by)));
            assert_eq!(taken.len(), ROOM.min(4 * writers));
        }
    });
}

#[kernel(workgroup = 1)]
fn produce(first: u64, count: u64, to: &mut [Writer<u64, 3, 1>]) {
    (first..first + count).for_each(|value| pipe::write(to, value));
}

/// The barrier makes a fault poison the invocation, where it would otherwise end it.
#[kernel(workgroup = 1)]
fn relay(count: usize, from: &mut [Reader<u64, 3, 1>], to: &mut [Writer<u64, 100, 2>]) {
    for _ in 0..count {
        pipe::write(to, pipe::read(from) + 1);
        barrier();
    }
}

#[kernel(workgroup = 1)]
fn consume(from: &mut [Reader<u64, 100, 2>], out: &mut [u64]) {
    out.iter_mut().for_each(|to| *to = pipe::read(from));
}

#[test]
fn packets_keep_their_order_and_blocking_for_ever_is_a_fault() {
    on_every_device(|device| {
        let mut near = Pipe::new(device).unwrap();
        let mut far = Pipe::new(device).unwrap();
        let one = Grid::threads(1);
        let mut queue = VecDeque::new();
        let mut expected = Vec::new();
        let mut next = 1 << 40;
        for (written, read) in [(2, 1), (2, 2), (2, 0), (0, 3)] {
            produce::launch(device, one, next, written, &mut near.writer()).unwrap();
            relay::launch(device, one, read, &mut near.reader(), &mut far.writer()).unwrap();
            queue.extend(next..next + written);
            expected.extend(queue.drain(..read).map(|value| value + 1));
            next += written;
            assert_eq!(near.pending().unwrap(), queue.len());
            assert_eq!(far.pending().unwrap(), expected.len());
        }
        let mut out = device.zeros(expected.len()).unwrap();
        consume::launch(device, one, &mut far.reader(), &mut out).unwrap();
        assert_eq!(out.read().unwrap(), expected);

        for (written, read, fault) in [(4, 0, "is full"), (1, 1 << 40, "is empty")] {
            let mut near = Pipe::new(device).unwrap();
            let mut far = Pipe::new(device).unwrap();
            produce::launch(device, one, next, written, &mut near.writer()).unwrap();
            relay::launch(device, one, read, &mut near.reader(), &mut far.writer()).unwrap();
            let error = device.sync().unwrap_err().to_string();
            for text in [fault, "block for ever", "fpga.rs"] {
                assert!(error.contains(text), "{error}");
            }
            assert!(
                near.pending().is_err() && far.pending().is_err(),
                "packets are missing from both"
            );
        }
    });
}

macro_rules! tasks {
    ($($name:ident($input:ident: $in:ty) -> $out:ty $body:block)*) => {$(
        #[derive(DeviceType)]
        struct $name;

        #[device]
        impl Task for $name {
            type Input = $in;
            type Output = $out;

            fn run($input: $in) -> $out $body
        }
    )*};
}

tasks! {
    Triple(x: u32) -> u32 { x.wrapping_mul(3) }
    Divide(pair: (u32, u8)) -> Option<(u32, bool)> {
        let (dividend, divisor) = pair;
        (dividend != 7).then(|| (dividend / divisor as u32, dividend % 2 == 0))
    }
    Locate(x: usize) -> usize { x + global_id().x }
    Borrow(x: &'static u32) -> u32 { *x }
}

/// Keeps `ahead` calls in flight, beside a second sequence whose last result is never taken.
#[kernel(workgroup = 2)]
fn pipelined(ahead: usize, divisor: u8, x: &[u32], out: &mut [[u32; 8]]) {
    let x = &x[global_id().x..];
    let out = &mut out[global_id().x];
    TaskSequence::<Triple, 3>::scope(|triples| {
        TaskSequence::<Divide, 1>::scope(|quotients| {
            x[..ahead].iter().for_each(|&x| triples.start(x));
            for i in 0..8 {
                quotients.start((x[i], 2));
                out[i] = triples.get()
                    + quotients
                        .get()
                        .map_or(1000, |(half, is_even)| half + u32::from(is_even));
                triples.start(x[i + ahead]);
            }
            quotients.start((1, divisor));
        });
    });
}

#[test]
fn tasks_answer_in_order_and_blocking_for_ever_is_a_fault() {
    let x: Vec<u32> = (0..16).collect();
    let answer = |x: u32| 3 * x + if x == 7 { 1000 } else { x / 2 + (1 - x % 2) };
    let expected: [[u32; 8]; 2] = [0, 1].map(|first| std::array::from_fn(|i| answer(x[first + i])));
    native_and_portable(|device| {
        let x = device.upload(&x).unwrap();
        let mut out = device.zeros(2).unwrap();
        let mut run = |ahead, divisor| {
            pipelined::launch(device, Grid::threads(2), ahead, divisor, &x, &mut out)
                .and_then(|()| out.read())
        };
        for ahead in 1..=3 {
            assert_eq!(run(ahead, 1).unwrap(), expected);
        }
        for (ahead, divisor, fault) in [
            (0, 1, "is empty"),
            (4, 1, "is full"),
            (1, 0, "division by zero"),
        ] {
            let error = run(ahead, divisor).unwrap_err().to_string();
            assert!(error.contains(fault), "{error}");
        }
    });
}

#[kernel(workgroup = 1)]
fn unbuildable(
    #[comptime] case: u32,
    a: &mut [Writer<u32, 4>],
    b: &mut [Writer<u32, 4>],
    out: &mut [usize],
) {
    match case {
        0 => pipe::write(if out[0] == 0 { a } else { b }, 1),
        1 => {
            pipe::write(a, 1);
            pipe::write(b, 2);
        }
        2 => TaskSequence::<Locate, 1>::scope(|tasks| tasks.start(out[0])),
        _ => TaskSequence::<Borrow, 1>::scope(|tasks| tasks.start(&1)),
    }
}

#[test]
fn what_an_fpga_cannot_wire_is_refused() {
    for (case, reason) in (0..).zip([
        "chosen at run time",
        "two pipes have the `ID` 0",
        "cannot reach",
        "no references",
    ]) {
        unbuildable::compile(&Target::vulkan(), case).unwrap();
        let error = unbuildable::compile(&Target::fpga(), case)
            .unwrap_err()
            .to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn snapshot_of_the_encodings() {
    let fpga = Target::fpga();
    let modules = [
        offer::compile(&fpga),
        take::compile(&fpga),
        relay::compile(&fpga),
        pipelined::compile(&fpga),
    ];
    let text = modules.map(Result::unwrap).map(|module| {
        assert_eq!(module.emulated(), [""; 0]);
        let words = [
            "Pipe",
            "Task",
            "INTEL",
            "Linkage",
            "OpTypeFunction",
            "OpTypeStruct",
            "OpConstantComposite",
        ];
        format!("# {}\n{}", module.ir().name, encodings(&module, &words))
    });
    insta::assert_snapshot!(text.concat());
}

#[test]
fn the_translator_reads_the_native_forms() {
    let fpga = Target::fpga();
    for (module, calls) in [
        (
            offer::compile(&fpga),
            &["CreatePipeFromPipeStorage", "WritePipe"][..],
        ),
        (
            take::compile(&fpga),
            &["CreatePipeFromPipeStorage", "ReadPipe"],
        ),
        (
            relay::compile(&fpga),
            &["ReadPipeBlocking", "WritePipeBlocking"],
        ),
        (
            pipelined::compile(&fpga),
            &[
                "SequenceCreate",
                "SequenceAsync",
                "SequenceGet",
                "SequenceRelease",
            ],
        ),
    ] {
        let Some(text) = translate(&module.unwrap()) else {
            return;
        };
        for call in calls {
            assert!(text.contains(call), "{call}");
        }
    }
}

//! `print!` and `println!`, against `format!` on the host.

use std::fmt;

use spirl::{Error, Recorder, prelude::*};
use spirl_test_support::*;

#[derive(DeviceType, Clone, Copy, Debug)]
struct Point<T> {
    x: T,
    seen: (bool, u8),
}

#[derive(DeviceType, Clone, Copy, Debug)]
enum Shape {
    Dot,
    Line(f16, i64),
    Tile { corner: Point<i16> },
}

impl<T: fmt::Display> fmt::Display for Point<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.x)
    }
}

#[device]
fn report<T: fmt::Debug>(value: T) {
    println!("{value:?}");
}

fn printed(device: &Device, work: impl FnOnce() -> spirl::Result<()>) -> String {
    let mut output = String::new();
    device.capture(&mut output, work).unwrap();
    output
}

/// A kernel that prints each line, and a function that formats the same on the host.
macro_rules! lines {
    (|$x:ident, $n:ident, $list:ident| { $($setup:tt)* } $([$($line:tt)*])*) => {
        #[kernel(workgroup = 1)]
        fn on_device($x: f32, $n: i32, $list: &[u16]) {
            $($setup)*
            $(println!($($line)*);)*
        }

        fn on_host($x: f32, $n: i32, $list: &[u16]) -> String {
            $($setup)*
            [$(format!($($line)*) + "\n"),*].concat()
        }
    };
}

lines! {
    |x, n, list| {
        let width = list.len() + 6;
        let point = Point { x, seen: (n < 0, n as u8) };
        let line = Shape::Line(f16::from_f32(x), i64::from(n) << 33);
        let corner = Point { x: n as i16, seen: (true, 1) };
        let shapes = [Shape::Dot, line, Shape::Tile { corner }];
    }
    ["plain {{text}} é"]
    ["{} {:?} {x:8.3} {x:<+9.1e}| {0:010.2}", x, x * 2.0]
    ["{n:#x} {n:#010b} {:o} {:X} {n:*^9} {n:}>5} {n:x?}", n as u8, n as u64]
    ["{x:width$.digits$}|{:3$}|{:.*}", n, 2, x, width, digits = list.len()]
    ["{} {:>4} {}", "text", 'c', n == 3]
    ["{:?} {:?} {:?}", (n, (x, ())), [[n as i8; 2]; 9], 1..n]
    ["{list:?} {:02x?} {:?} {}", &list[1..], &list[..0], &&list[0]]
    ["{point} {point:?} {point:#.1?}"]
    ["{shapes:?} {:?}", shapes[list.len() % 3]]
    ["{:?} {:?} {:?}", list.get(2).copied(), (n > 0).then_some(line), n.cmp(&0)]
    [
        "{:?} {} {}",
        Vector::<u16, 2>::load(list),
        bf16::from_f32(x),
        f32::from_bits(n as u32 | 0x7fc0_0000)
    ]
}

#[test]
fn formatting_is_rusts() {
    on_every_device(|device| {
        for (x, n, list) in [(1.25, -7, &[300, 2, 65535, 4][..]), (-0.0, 3, &[1, 2])] {
            let buffer = device.upload(list).unwrap();
            let output = printed(device, || {
                on_device::launch(device, Grid::threads(1), x, n, &buffer)
            });
            assert_eq!(output, on_host(x, n, list));
        }
    });
}

#[test]
fn intels_compiler_takes_it() {
    ocloc_on_each(count::compile);
}

#[kernel(workgroup = [4, 8])]
fn count(limits: &[u32]) {
    let i = global_id().y * 4 + global_id().x;
    print!("{i}:");
    barrier();
    for step in 0..limits[i] {
        print!(" {step}");
    }
    println!();
}

#[test]
fn lines_are_whole_and_come_before_a_fault() {
    on_every_device(|device| {
        let limits = device
            .upload(&(0..64).map(|i| i % 4).collect::<Vec<_>>())
            .unwrap();
        let output = printed(device, || {
            count::launch(device, Grid::groups([1, 2]), &limits)
        });
        let mut lines: Vec<_> = output.lines().collect();
        lines.sort_by_key(|line| line.split(':').next().unwrap().parse::<u32>().unwrap());
        assert_eq!(
            lines,
            (0..64)
                .map(|i| format!("{i}:{}", &" 0 1 2"[..i % 4 * 2]))
                .collect::<Vec<_>>()
        );

        let mut output = String::new();
        let short = limits.slice(..31).unwrap();
        let outcome = device.capture(&mut output, || {
            count::launch(device, Grid::groups(1), &short)
        });
        assert!(
            matches!(outcome, Err(Error::Fault(_))) && output.ends_with("31:"),
            "{outcome:?} {output}"
        );
    });
}

#[kernel(workgroup = 64)]
fn flood(threads: usize, values: &[u8]) {
    if global_id().x < threads {
        report(values.len());
        println!("{values:?}");
    }
}

#[test]
fn what_does_not_fit_is_counted() {
    on_every_device(|device| {
        for (threads, len, fits) in [(640, 1000, false), (1, 5000, false), (2, 1000, true)] {
            let values = device.zeros(len).unwrap();
            let output = printed(device, || {
                flood::launch(device, Grid::threads(threads), threads, &values)
            });
            let (lines, notice) = output.split_once("[spirl: ").unwrap_or((&output, "0 "));
            let dropped: usize = notice.split(' ').next().unwrap().parse().unwrap();
            let whole = [len.to_string(), format!("{:?}", vec![0; len])];
            assert!(
                lines
                    .lines()
                    .all(|line| whole.iter().any(|whole| line == whole))
            );
            assert_eq!(lines.lines().count() + dropped, 2 * threads);
            assert_eq!(dropped == 0, fits);
        }
    });
}

#[test]
fn launches_and_replays_print_in_order() {
    on_every_device(|device| {
        let values = device.upload(&[5, 6]).unwrap();
        let recorder = Recorder::new(device);
        flood::launch(&recorder, Grid::threads(1), 1, &values.slice(1..).unwrap()).unwrap();
        let recording = recorder.finish().unwrap();
        let mut output = String::new();
        let work = || {
            recording.replay()?;
            flood::launch(device, Grid::threads(1), 1, &values)?;
            recording.replay()?;
            values.read().map(drop)
        };
        device.capture(&mut output, work).unwrap();
        assert_eq!(output, "1\n[6]\n2\n[5, 6]\n1\n[6]\n");
    });
}

#[kernel(workgroup = 1)]
fn nested_reference(x: &[u32]) {
    println!("{:?}", x.first());
}

#[test]
fn a_reference_inside_a_value_is_refused() {
    let error = nested_reference::compile(&Target::vulkan())
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("dereference any reference") && error.contains("x.first()"),
        "{error}"
    );
}

#[kernel(workgroup = 1)]
fn say(tag: usize) {
    println!("{tag}");
}

#[test]
fn each_thread_captures_its_own_launches() {
    on_every_device(|device| {
        let work = |tag: usize| {
            let recorder = Recorder::new(device);
            say::launch(&recorder, Grid::groups(1), tag + 10).unwrap();
            let recording = recorder.finish().unwrap();
            for _ in 0..30 {
                let text = printed(device, || {
                    say::launch(device, Grid::groups(1), tag)?;
                    assert_eq!(
                        printed(device, || say::launch(device, Grid::groups(1), 99)),
                        "99\n"
                    );
                    recording.replay()
                });
                assert_eq!(text, format!("{tag}\n{}\n", tag + 10));
            }
        };
        std::thread::scope(|scope| {
            for tag in 0..3 {
                scope.spawn(move || work(tag));
            }
        });

        let launch = || say::launch(device, Grid::groups(1), 7);
        let elsewhere = || std::thread::scope(|scope| scope.spawn(launch).join().unwrap());
        assert_eq!(printed(device, elsewhere), "");
    });
}

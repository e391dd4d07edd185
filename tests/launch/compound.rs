//! Parameters that hold slices, and references to one value.

use std::marker::PhantomData;

use spirl::param::{Arguments, KernelParam};
use spirl::{Argument, Error, Recorder, Slice, prelude::*};
use spirl_test_support::*;

#[derive(DeviceType, Clone, Copy)]
struct View<'a, T> {
    data: &'a [T],
    stride: usize,
}

#[derive(DeviceType)]
enum Weights<'a> {
    Uniform(u32),
    Each { weights: &'a [u32] },
}

#[derive(DeviceType)]
struct Job<'a, 'b, T> {
    left: View<'a, T>,
    right: View<'b, T>,
    bias: Option<(&'a [T], T)>,
    weights: Weights<'b>,
    outputs: [&'a mut [T]; 2],
    marker: PhantomData<&'a T>,
}

/// It holds what no parameter can, which must not stop it being a device type.
#[derive(DeviceType)]
#[allow(dead_code)]
struct Cursor<'a>(std::slice::Iter<'a, u32>, Option<&'a Self>);

#[device]
fn work(i: usize, job: Job<'_, '_, u32>) {
    let mut sum = job.left.data[i * job.left.stride] + job.right.data[i * job.right.stride];
    if let Some((bias, scale)) = job.bias {
        sum += bias[i] * scale;
    }
    let weight = match job.weights {
        Weights::Uniform(weight) => weight,
        Weights::Each { weights } => weights[i],
    };
    job.outputs[i % 2][i / 2] = sum * weight;
}

#[kernel(workgroup = 4)]
fn nested(job: Job<'_, '_, u32>) {
    work(global_id().x, job);
}

#[test]
fn nested_structs_enums_tuples_and_arrays_match_the_host() {
    let numbers: Vec<u32> = (1..=12).collect();
    on_every_pipeline(|device| {
        let x = device.upload(&numbers).unwrap();
        let tail = x.slice(5..).unwrap();
        let mut y = device.zeros(4).unwrap();
        for is_full in [false, true] {
            let mut expected = [0; 4];
            for i in 0..4 {
                let (even, odd) = expected.split_at_mut(2);
                let job = Job {
                    left: View {
                        data: &numbers,
                        stride: 3,
                    },
                    right: View {
                        data: &numbers[5..],
                        stride: 1,
                    },
                    bias: is_full.then_some((&numbers, 10)),
                    weights: match is_full {
                        true => Weights::Each {
                            weights: &numbers[5..],
                        },
                        false => Weights::Uniform(2),
                    },
                    outputs: [even, odd],
                    marker: PhantomData,
                };
                work(i, job);
            }
            let (mut even, mut odd) = y.split_at_mut(2).unwrap();
            let job = Host::<Job<_>> {
                left: Host::<View<_>> {
                    data: &x,
                    stride: 3,
                },
                right: Host::<View<_>> {
                    data: &tail,
                    stride: 1,
                },
                bias: if is_full { Some((&x, 10)) } else { None },
                weights: match is_full {
                    true => Host::<Weights>::Each { weights: &tail },
                    false => Host::<Weights>::Uniform(2),
                },
                outputs: [&mut even, &mut odd],
                marker: PhantomData,
            };
            nested::launch(device, Grid::threads(4), job).unwrap();
            assert_eq!(y.read().unwrap(), expected);
        }
    });
}

#[kernel(workgroup = 2)]
fn gather<T: Copy>(from: View<'_, T>, (to, count): (&mut [T], Option<&Atomic<u32>>)) {
    let i = global_id().x;
    to[i] = from.data[i * from.stride];
    if let Some(count) = count {
        count.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn their_slices_are_recorded_spoiled_and_checked_like_any_other() {
    let grid = Grid::threads(2);
    on_every_device(|device| {
        let x = device.upload(&[1u32, 2, 3]).unwrap();
        let mut y = device.zeros(2).unwrap();
        let mut count = device.zeros(1).unwrap();
        let from = Host::<View<_>> {
            data: &x,
            stride: 2,
        };
        let recorder = Recorder::new(device);
        gather::launch(&recorder, grid, from, (&mut y, Some(&mut count))).unwrap();
        gather::launch(&recorder, grid, from, (&mut y, None)).unwrap();
        let recording = recorder.finish().unwrap();
        assert_eq!(recording.barriers(), 1);
        recording.replay().unwrap();
        recording.replay().unwrap();
        assert_eq!(y.read().unwrap(), [1, 3]);
        assert_eq!(count.read().unwrap(), [4]);

        let too_far = Host::<View<_>> { stride: 3, ..from };
        gather::launch(device, grid, too_far, (&mut y, None)).unwrap();
        assert!(matches!(device.sync(), Err(Error::Fault(_))));
        assert!(y.read().is_err());
        assert_eq!(count.read().unwrap(), [4]);

        let other = Device::open("sim").unwrap();
        let mut foreign = other.zeros(1).unwrap();
        let launched = gather::launch(device, grid, from, (&mut y, Some(&mut foreign)));
        assert!(matches!(launched, Err(Error::WrongDevice { .. })));
    });
}

#[kernel(workgroup = 1)]
fn dot(x: &[u32; 3], y: &[u32; 3], total: &mut u32) {
    *total += x.iter().zip(y).map(|(x, y)| x * y).sum::<u32>();
}

#[test]
fn a_reference_takes_a_buffer_of_exactly_one_element() {
    let grid = Grid::threads(1);
    on_every_device(|device| {
        let both = device.upload(&[[1, 2, 3], [4, 5, 6]]).unwrap();
        let (x, y) = (both.slice(..1).unwrap(), both.slice(1..).unwrap());
        let mut total = device.upload(&[100]).unwrap();
        dot::launch(device, grid, &x, &y, &mut total).unwrap();
        let arguments = [
            Argument::slice(&x),
            Argument::slice(&x),
            Argument::slice_mut(&mut total),
        ];
        dot::erased().launch(device, grid, arguments).unwrap();
        assert_eq!(total.read().unwrap(), [100 + 32 + 14]);
        for wrong in [both.slice(..0).unwrap(), both.as_slice()] {
            let error = dot::launch(device, grid, &x, &wrong, &mut total).unwrap_err();
            assert!(
                error
                    .to_string()
                    .contains("`y` of `dot` refers to one value"),
                "{error}"
            );
        }
    });
}

#[test]
fn an_erased_kernel_and_a_saved_module_describe_them() {
    let device = Device::open("sim").unwrap();
    let x = device.upload(&[5u32, 6]).unwrap();
    let mut y = device.zeros::<u32>(2).unwrap();
    let mut from = Host::<View<_>> {
        data: &x,
        stride: 1,
    };
    let mut to: Host<(&mut [u32], Option<&mut u32>)> = (&mut y, None);
    let arguments = [
        Argument::compound::<View<u32>>(&mut from).unwrap(),
        Argument::compound::<(&mut [u32], Option<&mut u32>)>(&mut to).unwrap(),
    ];
    gather::erased::<u32>()
        .launch(&device, Grid::threads(2), arguments)
        .unwrap();
    assert_eq!(y.read().unwrap(), [5, 6]);

    let module = nested::compile(&Target::named("h100").unwrap()).unwrap();
    validate(&module);
    let json: serde_json::Value = serde_json::from_str(&module.reflection().unwrap()).unwrap();
    let job = &json["parameters"][0];
    let slices = job["slices"].as_array().unwrap();
    let names: Vec<_> = slices.iter().map(|slice| &slice["name"]).collect();
    let expected = [
        "job.left.data",
        "job.right.data",
        "job.bias.0",
        "job.weights.Each.weights",
        "job.outputs[0]",
        "job.outputs[1]",
    ];
    assert_eq!(names, expected);
    // Two strides, a tag and a scale, and a tag and a weight.
    assert_eq!(job["fields"].as_array().unwrap().len(), 6);
}

#[derive(DeviceType)]
#[spirl(custom_param)]
struct Strided<'a> {
    data: &'a [u32],
    stride: usize,
}

impl<'h> KernelParam for Strided<'h> {
    type Host = (Slice<'h, u32>, usize);

    fn flatten<'a>(host: &'a mut Self::Host, arguments: &mut Arguments<'a>) -> spirl::Result<()> {
        let (data, stride) = host;
        arguments.slice(data);
        match *stride {
            0 => return Err(Error::InvalidArgument("its stride is zero".into())),
            1 => arguments.constant(stride),
            // A faulty impl, which leaves a field out.
            99 => {}
            stride => arguments.maybe_multiple(stride, 4),
        }
        Ok(())
    }
}

#[kernel(workgroup = 1)]
fn second(x: Strided<'_>, y: &mut u32) {
    *y = x.data[x.stride];
}

#[test]
fn a_custom_parameter_is_checked_and_chooses_variants() {
    on_every_device(|device| {
        let x = device.upload(&(0..20).collect::<Vec<u32>>()).unwrap();
        let mut y = device.zeros(1).unwrap();
        let mut launch = |stride| {
            second::launch(device, Grid::threads(1), (x.as_slice(), stride), &mut y)?;
            Ok::<_, Error>((y.read()?[0] as usize, device.modules().len()))
        };
        for (stride, variants) in [(1, 1), (3, 2), (7, 2), (4, 3), (12, 3), (1, 3)] {
            assert_eq!(launch(stride).unwrap(), (stride, variants));
        }
        let mut refusal = |stride| launch(stride).unwrap_err().to_string();
        assert!(refusal(0).contains("cannot launch `second` with this `x`: its stride is zero"));
        assert!(refusal(99).contains("do not match its parameters"));
    });
}

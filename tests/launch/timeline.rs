//! The file that `SPIRL_TIMELINE` asks for, and the labels in it.

use std::time::Instant;

use serde_json::Value;
use spirl::{Recorder, Result, prelude::*};
use spirl_test_support::*;

#[kernel]
fn scale(factor: u32, #[each] x: &mut u32) {
    *x *= factor;
}

#[kernel(workgroup = 2)]
fn first_column(matrix: Tensor<u32, 2>, column: &mut [u32]) {
    let row = global_id().x;
    column[row] = matrix[[row, 0]];
}

fn program(device: &Device) -> Result<()> {
    let mut x = device.upload(&[1, 2, 3, 4, 5, 6, 7, 8])?;
    let mut column = device.uninit(4)?;
    let model = device.labelled("a \"model\"");
    scale::launch(&model.labelled("in"), 2, x.tensor_mut([2, 4])?)?;
    model.fill(&mut column, 0)?;
    let recorder = Recorder::new(device);
    let matrix = x.tensor([4, 2])?;
    first_column::launch(
        &recorder.labelled("out"),
        Grid::threads(4),
        matrix,
        &mut column,
    )?;
    let recording = recorder.finish()?;
    for _ in 0..3 {
        recording.replay()?;
    }
    assert_eq!(column.read()?, [2, 6, 10, 14]);
    // Nothing waits for this one until the device is dropped.
    scale::launch(device, 3, &mut x)
}

fn start(event: &Value) -> f64 {
    event["ts"].as_f64().unwrap()
}

fn end(event: &Value) -> f64 {
    start(event) + event["dur"].as_f64().unwrap()
}

#[test]
fn each_launch_is_on_the_timeline_with_its_label_its_shapes_and_its_time() {
    if role().is_some() {
        return on_every_device(|device| program(device).unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("timeline.json");
    let began = Instant::now();
    child(&[], "write", &[("SPIRL_TIMELINE", path.to_str().unwrap())]).unwrap();
    let microseconds = began.elapsed().as_secs_f64() * 1e6;

    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let spans_of = |track: &Value| -> Vec<_> {
        let is_on_it = |it: &&Value| ["pid", "tid"].iter().all(|&key| it[key] == track[key]);
        let on_it = events.iter().filter(is_on_it);
        on_it.filter(|event| event["ph"] == "X").collect()
    };
    let is_device = |event: &&Value| event["args"]["name"] == "device";
    let tracks: Vec<_> = events.iter().filter(is_device).map(spans_of).collect();
    assert_eq!(tracks.len(), Device::list().len());
    for spans in tracks {
        let said = |span: &&Value| {
            let shapes = span["args"]["shapes"].as_str().unwrap_or("-");
            format!("{} | {shapes}", span["name"].as_str().unwrap())
        };
        let replayed = "out: first_column | matrix: [4, 2], column: [4]";
        let expected = [
            "a \"model\"/in: scale | x: [8], #[each]: [2, 4]",
            "a \"model\": fill | -",
            replayed,
            replayed,
            replayed,
            "scale | x: [8], #[each]: [8]",
        ];
        assert_eq!(spans.iter().map(said).collect::<Vec<_>>(), expected);
        assert_eq!(spans[1]["args"]["bytes"], 16);
        assert_eq!(spans[2]["args"]["workgroups"], "[2, 1, 1]");
        for pair in spans.windows(2) {
            assert!(start(pair[0]) < end(pair[0]) && end(pair[0]) <= start(pair[1]) + 0.01);
        }
        assert!(end(spans[5]) < microseconds);
    }
    assert!(events.iter().any(|event| event["name"] == "read"));
}

#[test]
fn a_timeline_that_cannot_be_written_is_reported_and_stops_nothing() {
    if role().is_some() {
        return program(&Device::open("sim").unwrap()).unwrap();
    }
    let output = child(&[], "fail", &[("SPIRL_TIMELINE", "no/such/folder")]).unwrap();
    assert!(output.contains("cannot write no/such/folder"), "{output}");
}

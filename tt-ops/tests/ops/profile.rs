//! Labels, rooflines, and the page and the trace of a profile.

use std::time::Duration;

use serde_json::Value;
use tt_ops::DataFormat::Bf16;
use tt_ops::{Board, Collective, Context, Distribution, Mesh, MeshTensor, Profile, Tensor, Topology};

fn ones(context: &Context, shape: [usize; 2]) -> Tensor {
    Tensor::from_slice(context, &vec![1.0; shape[0] * shape[1]], shape, Bf16).unwrap()
}

fn page_of(profile: &Profile) -> String {
    let mut page = Vec::new();
    profile.write_html(&mut page).unwrap();
    String::from_utf8(page).unwrap()
}

/// The name, process, start and end of each slice of a category.
fn slices_of(profile: &Profile, category: &str) -> Vec<(String, u64, f64, f64)> {
    let mut trace = Vec::new();
    profile.write_trace(&mut trace).unwrap();
    let trace: Value = serde_json::from_slice(&trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == category);
    let slice = |event: &Value| {
        let [start, length] = ["ts", "dur"].map(|key| event[key].as_f64().unwrap());
        (event["name"].as_str().unwrap().into(), event["pid"].as_u64().unwrap(), start, start + length)
    };
    events.map(slice).collect()
}

#[test]
fn labels_nest_end_in_any_order_and_stay_on_their_thread() {
    let context = Context::open(Board::N150).unwrap();
    let x = ones(&context, [1, 1]);
    let launch = || drop(x.relu().unwrap());
    let outer = context.label("outer");
    launch();
    let inner = context.clone().label("inner");
    launch();
    std::thread::scope(|scope| scope.spawn(launch).join().unwrap());
    drop(outer);
    launch();
    drop(inner);
    launch();
    let profile = context.take_profile();
    let paths = profile.launches().iter().map(|launch| launch.labels().collect::<Vec<_>>().join("/"));
    assert_eq!(paths.collect::<Vec<_>>(), ["outer", "outer/inner", "", "inner", ""]);
}

#[test]
fn a_roofline_counts_each_byte_that_must_move_once() {
    let context = Context::open(Board::N150).unwrap();
    let x = ones(&context, [256, 256]);
    let row = ones(&context, [1, 256]);
    let bytes = |result: tt_ops::Result<Tensor>| {
        result.unwrap();
        let profile = context.take_profile();
        let [launch] = profile.launches() else { panic!("{profile}") };
        assert!(launch.roofline_distance() > 1.0, "{launch:?}");
        launch.roofline.dram_bytes
    };
    assert_eq!(bytes(x.relu()), 2 * 2 * 256 * 256);
    assert_eq!(bytes(&x + &row), 2 * (2 * 256 * 256 + 256), "the row is read many times, and mostly padding");
    assert_eq!(bytes(x.slice(0, 32..96)), 2 * 2 * 64 * 256, "only a part is read");
    assert_eq!(bytes(x.matmul(&ones(&context, [256, 256]))), 3 * 2 * 256 * 256);
}

#[test]
fn the_math_of_a_roofline_is_spread_over_the_whole_chip() {
    let context = Context::open(Board::N150).unwrap();
    let x = ones(&context, [256, 256]);
    tt_ops::Matmul::new(&x, &x).fidelity(tt_ops::Fidelity::HiFi4).run().unwrap();
    let math = context.take_profile().launches()[0].roofline.math;
    // 512 tile products of 64 cycles on 64 cores, and the additions of partial sums.
    assert!((Duration::from_nanos(511)..Duration::from_nanos(1500)).contains(&math), "{math:?}");
}

#[test]
fn labels_and_names_stay_text() {
    let context = Context::open(Board::N150).unwrap();
    let x = ones(&context, [1, 1]);
    let text = "</span><script>alert(\"it's\")</script> & \\ \n";
    for _ in 0..2 {
        let _outer = context.label(text);
        let _inner = context.label("inner");
        x.relu().unwrap().relu().unwrap();
    }
    let profile = context.take_profile();
    let page = page_of(&profile);
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;alert(&quot;it&#39;s&quot;)"));

    let labels = slices_of(&profile, "label");
    assert_eq!(labels.iter().map(|(name, ..)| name).collect::<Vec<_>>(), [text, "inner", text, "inner"]);
    for (index, (_, _, start, end)) in slices_of(&profile, "launch").into_iter().enumerate() {
        let (_, _, label_start, label_end) = labels[index / 2 * 2];
        assert!(label_start < start && end <= label_end + 1e-6);
    }
}

#[test]
fn the_page_stays_small_at_ten_thousand_launches() {
    let context = Context::open(Board::N150).unwrap();
    let x = ones(&context, [1, 1]);
    for step in 0..500 {
        let _step = context.label(format!("step {step}"));
        let _part = context.label("x".repeat(1000 + step % 7));
        x.relu().unwrap();
    }
    let profile: Profile = vec![context.take_profile(); 20].into_iter().collect();
    assert_eq!(profile.launches().len(), 10_000);
    let page = page_of(&profile);
    assert!(page.len() < 300_000 && page.contains("100 more"), "{} bytes", page.len());
    assert!(page_of(&context.take_profile()).contains("Nothing was launched"));
}

#[test]
fn a_collective_starts_when_the_last_chip_has_come_to_it() {
    let mesh = Mesh::open(Topology::line(2)).unwrap();
    let x = MeshTensor::from_slice(&mesh, &[1.0, 2.0], [2], Bf16, Distribution::Shard(0)).unwrap();
    let _step = mesh.label("step");
    ones(&mesh.contexts()[1], [1, 1]).relu().unwrap();
    x.all_reduce(Collective::all()).unwrap();
    let profile = mesh.take_profile();
    assert!(profile.launches().iter().all(|launch| launch.labels().eq(["step"])));
    assert!(page_of(&profile).contains("By chip"));

    let launches = slices_of(&profile, "launch");
    let on_chip = |chip| launches.iter().filter(move |(_, process, ..)| *process == chip);
    let (name, _, _, relu_end) = on_chip(2).next().unwrap();
    let (_, _, start, _) = on_chip(1).next().unwrap();
    assert!(start > relu_end, "{name}: {launches:?}");
    assert_eq!(on_chip(1).next_back().unwrap().3, on_chip(2).next_back().unwrap().3);
}

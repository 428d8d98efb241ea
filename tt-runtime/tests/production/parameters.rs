//! Optional tensors and buffers, arrays of handles, slices, and shards of two shapes.

use tt_kernel::prelude::*;
use tt_kernel::{PerCore, TensorArg};
use tt_runtime::{Code, Report, Sharding, Tensor};

use crate::common::{CORE, blank, counting, n150, tiles, values};

#[tt_kernel::program(args(room: u32), buffers(a = 2, b = if bias.is_some() { room } else { 0 }, c = room))]
mod biased {
    use tt_kernel::prelude::*;

    #[device]
    fn fetch(noc: Noc0, from: Input<Bf16>, page: u32, to: &mut Producer<Bf16>) {
        let mut tile = to.reserve(1);
        noc.read(from.page(page), &mut tile[0]);
        noc.read_barrier();
        tile.push();
    }

    #[reader]
    fn read(
        noc: Noc0,
        x: Input<Bf16>,
        bias: Option<Input<Bf16>>,
        count: u32,
        mut a: Producer<Bf16>,
        b: Option<Producer<Bf16>>,
    ) {
        if let (Some(bias), Some(mut b)) = (bias, b) {
            fetch(noc, bias, 0, &mut b);
        }
        for page in 0..count {
            fetch(noc, x, page, &mut a);
        }
    }

    #[compute]
    fn add(mut regs: DstRegs, count: u32, mut a: Consumer<Bf16>, mut b: Option<Consumer<Bf16>>, mut c: Producer<Bf16>) {
        let bias = match &mut b {
            Some(b) => Some(b.wait(1)),
            None => None,
        };
        for _ in 0..count {
            let tile = a.wait(1);
            let dst = regs.acquire();
            match &bias {
                Some(bias) => dst[0].add(&tile[0], &bias[0]),
                None => dst[0].copy(&tile[0]),
            }
            crate::common::emit(dst, 1, &mut c);
            tile.pop();
        }
        if let Some(bias) = bias {
            bias.pop();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, count: u32, mut c: Consumer<Bf16>) {
        for page in 0..count {
            let tile = c.wait(1);
            noc.write(&tile[0], y.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }
}

fn with_bias(bias: Option<f32>, room: u32) -> Result<Vec<f32>, Code> {
    let device = n150();
    let x = tiles(&device, &counting(3));
    let mut y = blank(&device, 3);
    let bias = bias.map(|bias| tiles(&device, &[bias]));
    let bias = bias.as_ref().map(|bias| bias as &dyn TensorArg<Bf16>);
    device.run(biased::Args { x: &x, bias, y: &mut y, count: 3, room }.on(CORE)).map_err(|error| error.code())?;
    Ok(values(&y))
}

#[test]
fn an_optional_tensor_may_be_left_out() {
    assert_eq!(with_bias(Some(10.0), 2).unwrap(), [11.0, 12.0, 13.0]);
    assert_eq!(with_bias(None, 2).unwrap(), [1.0, 2.0, 3.0]);
}

#[test]
fn an_absent_buffer_takes_no_l1() {
    assert_eq!(with_bias(None, 500).unwrap(), [1.0, 2.0, 3.0]);
    assert_eq!(with_bias(Some(1.0), 500), Err(Code::L1Budget));
}

#[tt_kernel::program(buffers(lanes = 1), allow(TT0312))]
mod interleave {
    use tt_kernel::prelude::*;

    #[reader]
    fn read<const N: usize>(
        noc: Noc0,
        xs: [Input<Bf16>; N],
        order: &[u8],
        mut lanes: [Producer<Bf16>; 2],
        done: [Semaphore; 6],
    ) {
        for (step, which) in order.iter().enumerate() {
            let mut tile = lanes[step % 2].reserve(1);
            noc.read(xs[*which as usize].page(0), &mut tile[0]);
            noc.read_barrier();
            tile.push();
            done[step].wait_eq(1);
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, order: &[u8], mut lanes: [Consumer<Bf16>; 2], done: [Semaphore; 6]) {
        for step in 0..order.len() {
            let tile = lanes[step % 2].wait(1);
            noc.write(&tile[0], y.page(step as u32));
            noc.write_barrier();
            tile.pop();
            done[step].set(1);
        }
    }
}

#[test]
fn arrays_of_handles_are_indexed_at_run_time() {
    let device = n150();
    let [a, b, c] = [1.0, 2.0, 3.0].map(|value| tiles(&device, &[value]));
    let mut y = blank(&device, 5);
    device.run(interleave::Args { xs: [&a, &b, &c], order: &[2, 0, 0, 1, 2], y: &mut y }.on(CORE)).unwrap();
    assert_eq!(values(&y), [3.0, 1.0, 1.0, 2.0, 3.0]);
}

#[reader]
fn total(#[per_core] items: &[(u32, bool)]) {
    let mut sum = 0;
    for (item, counts) in items {
        sum += if *counts { *item } else { 0 };
    }
    dprint!("{sum} of {}", items.len());
}

fn lines(report: &Report) -> Vec<&str> {
    report.printed().iter().map(|line| line.text.as_str()).collect()
}

#[test]
fn each_core_has_a_slice_of_its_own_length() {
    let up_to = |len: u32| PerCore::from_fn(move |core| (0..len * core.x).map(|item| (item, item != 1)).collect());
    let report = n150().run(total { items: up_to(2) }.on(Cores::grid(3, 1))).unwrap();
    let mut printed = lines(&report);
    printed.sort();
    assert_eq!(printed, ["0 of 0", "0 of 2", "5 of 4"]);
    let error = n150().run(total { items: up_to(129) }.on(Cores::grid(2, 1))).unwrap_err();
    assert!(error.to_string().contains("`items` has 129 items on core (1, 0), and has room for 128"), "{error}");
}

#[reader]
#[requires(x.shape() == y.shape())]
fn first_column(noc: Noc0, x: Shard<Input<Bf16>>, mut y: Shard<InOut<Bf16>>) {
    for i in 0..y.page_rows() {
        noc.read(&x[i * x.stride()], &mut y[i * y.stride()]);
    }
    noc.read_barrier();
}

#[test]
fn a_requirement_tells_shards_of_two_orientations_apart() {
    let device = n150();
    let cores = Cores::grid(2, 1);
    let sharded = |value: f32, sharding: Sharding| -> Tensor<Bf16> {
        device.upload_to(&[value; 4096], [64, 64], sharding).unwrap()
    };
    let x = &sharded(1.0, Sharding::height(cores));
    let y = &sharded(0.0, Sharding::height(cores));
    device.run(first_column { x, y }.on(cores)).unwrap();
    assert_eq!(device.download(y).unwrap().iter().sum::<f32>(), 2048.0);
    let y = &sharded(0.0, Sharding::width(cores));
    assert_eq!(device.run(first_column { x, y }.on(cores)).unwrap_err().code(), Code::Requirement);
}

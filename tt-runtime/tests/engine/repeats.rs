//! A launch that the device remembers gives what a fresh one gives: bytes, cycles and verdicts.

use fastrand::Rng;
use tt_runtime::{
    Any, Bf16, Board, Code, Core, Cores, DataFormat, Device, Fidelity, Launch, Placement, Report, Result, Row, Tensor,
    U32, Verdict,
};

use crate::judge::{n150, numbers};

/// Core `i` multiplies the tile of `x` that `ids` names by `w`, and writes the first `len` elements of that to row `i` of
/// `y`. The last core also adds the first one's product, which it gets in two halves.
#[tt_kernel::program(buffers(chosen(depth = 1, width = 8), tiles = 2, product = 1, passed = 1, sum = 1))]
#[requires(launch.y.start == 0, launch.y.end == 1, launch.x.start == 0, launch.x.end == cores, cores > 1, len <= 128)]
mod gather_products {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(
        noc: Noc0,
        x: Input<Bf16>,
        w: Input<Bf16>,
        ids: Input<Row<U32>>,
        mut chosen: Scratch<Row<U32>>,
        mut tiles: Producer<Bf16>,
    ) {
        noc.read(ids.page(0), &mut chosen[0]);
        noc.read_barrier();
        let id = chosen[0].load(noc.here().x);
        assert!(id != 77, "the id is 77");
        let mut window = tiles.reserve(2);
        noc.read(x.page(id), &mut window[0]);
        noc.read(w.page(0), &mut window[1]);
        noc.read_barrier();
        window.push();
    }

    #[compute]
    fn multiply(
        mut regs: DstRegs,
        factor: f32,
        cores: u32,
        #[per_core] here: u32,
        mut tiles: Consumer<Bf16>,
        mut product: Producer<Bf16>,
        mut passed: Consumer<Bf16>,
        mut sum: Producer<Bf16>,
    ) {
        let window = tiles.wait(2);
        let dst = regs.acquire();
        dst[0].matmul(&window[0], &window[1]);
        dst[0].mul_scalar(factor);
        let dst = dst.commit();
        let mut out = product.reserve(1);
        dst[0].pack(&mut out[0]);
        out.push();
        dst.release();

        let other = passed.wait(1);
        let dst = regs.acquire();
        dst[0].copy(&other[0]);
        if here + 1 == cores {
            dst[0].matmul(&window[0], &window[1]);
        }
        let dst = dst.commit();
        let mut out = sum.reserve(1);
        dst[0].pack(&mut out[0]);
        dst.release();
        out.push();
        other.pop();
        window.pop();
    }

    #[writer]
    fn write(
        noc: Noc1,
        y: InOut<Bf16>,
        cores: u32,
        len: u32,
        mut product: Consumer<Bf16>,
        mut passed: Producer<Bf16>,
        mut sum: Consumer<Bf16>,
        sent: Semaphore,
    ) {
        let here = noc.here().x;
        let last = noc.locate(Core::new(cores - 1, 0));
        let tile = product.wait(1);
        let mut other = passed.reserve(1);
        if here == 0 {
            noc.write(&tile[0][..512], other[0][512..].on(last));
            noc.write(&tile[0][512..], other[0][..512].on(last));
            noc.write_barrier();
            noc.increment(sent, last, 1);
            noc.atomic_barrier();
        }
        if here + 1 == cores {
            sent.wait_eq(1);
        } else {
            noc.write(&tile[0], &mut other[0]);
            noc.write_barrier();
            noc.fill(&mut other[0][..8], 3.0);
        }
        other.push();
        tile.pop();
        let tile = sum.wait(1);
        noc.write(&tile[0][..len], y.page(0).part(128 * here..128 * here + len));
        noc.write_barrier();
        tile.pop();
    }
}

#[derive(Clone, Copy, Debug)]
struct Case {
    cores: u32,
    factor: f32,
    len: u32,
    /// Fewer than 32 bring padding into the product.
    columns: usize,
    placement: Placement,
    /// A tensor of so many elements comes first, and moves the others.
    offset: usize,
    ids: [u32; 8],
    is_written: bool,
    fidelity: Fidelity,
    threads: usize,
}

impl Case {
    const FIRST: Self = Self {
        cores: 4,
        factor: 2.0,
        len: 128,
        columns: 32,
        placement: Placement::Dram,
        offset: 1,
        ids: [0, 1, 2, 0, 1, 2, 0, 1],
        is_written: true,
        fidelity: Fidelity::HiFi4,
        threads: 1,
    };

    /// The first case, or one that differs from it in one thing.
    fn draw(random: &mut Rng) -> Self {
        let mut case = Self::FIRST;
        match random.u8(..13) {
            0 => case.cores = random.u32(2..4),
            1 => case.factor = 3.0,
            2 => case.len = 64,
            3 => case.columns = 20,
            4 => case.placement = Placement::L1,
            5 => case.offset = random.usize(1..5000),
            6 => case.ids[random.usize(..4)] = random.choice([2, 3, 77]).unwrap(),
            7 => case.is_written = false,
            8 => case.fidelity = Fidelity::LoFi,
            9 => case.threads = 3,
            _ => {}
        }
        case
    }

    /// What `verify` says, what a run says, and what it leaves in `y`.
    fn run(self, device: &Device, values: &[f32]) -> (String, Result<Report>, Result<Vec<u8>>) {
        let Self { cores, factor, len, columns, placement, .. } = self;
        let _first = device.alloc_in::<Row<Bf16>>([self.offset], placement).unwrap();
        let x = &device.upload_to(&values[..96 * columns], [96, columns], placement).unwrap();
        let w = &device.upload(&values[3072..], [32, 32]).unwrap();
        let ids = &device.upload::<Row<U32>>(&self.ids, [8]).unwrap();
        let y = &mut if self.is_written { device.upload(&values[..1024], [32, 32]) } else { device.alloc([32, 32]) }
            .unwrap();
        let here = tt_runtime::PerCore::from_fn(|core| core.x);
        let launch =
            gather_products::Args { x, w, ids, y: &mut *y, factor, cores, len, here }.on(Cores::grid(cores, 1));
        let launch = launch.fidelity(self.fidelity).threads(self.threads).refuse_non_finite(true);
        let verdict = device.verify(&launch).to_string();
        (verdict, device.run(launch), device.download_bytes(y))
    }
}

fn without_cache(board: Board) -> Device {
    let device = Device::open(board).unwrap();
    device.set_launch_cache_limit(0);
    device
}

#[test]
fn remembered_launches_equal_fresh_ones() {
    let random = &mut Rng::with_seed(1);
    let mut repeats = 0;
    let mut codes = Vec::new();
    for board in [Board::N150, Board::P150] {
        let cached = Device::open(board).unwrap();
        let fresh = without_cache(board);
        for round in 0..150 {
            if round % 50 == 0 {
                // Ids that keep changing make the device stop recording a launch.
                cached.set_launch_cache_limit(cached.launch_cache_limit());
            }
            let case = Case::draw(random);
            let mut values: Vec<_> = (0..4096).map(|_| random.f32() - 0.5).collect();
            if random.u8(..8) == 0 {
                values[random.usize(..4096)] = f32::INFINITY;
            }
            let (verdict, report, bytes) = case.run(&cached, &values);
            let (fresh_verdict, fresh_report, fresh_bytes) = case.run(&fresh, &values);
            assert_eq!(verdict, fresh_verdict, "{case:?}");
            assert!(bytes == fresh_bytes, "{case:?}");
            let shown = |report: &Result<Report>| report.clone().map(|report| (report.cycles(), report.to_string()));
            assert_eq!(shown(&report), shown(&fresh_report), "{case:?}");
            assert!(!fresh_report.is_ok_and(|report| report.is_repeat()));
            match report {
                Ok(report) => repeats += usize::from(report.is_repeat()),
                Err(error) => codes.push(error.code()),
            }
        }
    }
    assert!(repeats > 100, "only {repeats} launches were repeats");
    for code in [Code::NonFinite, Code::Assertion, Code::PageOutOfRange, Code::PaddingDependence] {
        assert!(codes.contains(&code), "no case had {code:?}");
    }
}

/// Each core takes the maximum of each row of its tile of `x`, times the first tile, with a scaler from a tensor.
#[tt_kernel::program(buffers(tiles = 3, products = 1, maxima = 1))]
mod row_maxima {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, scaler: Input<Bf16>, mut tiles: Producer<Bf16>) {
        let mut window = tiles.reserve(3);
        noc.read(x.page(noc.here().x), &mut window[0]);
        noc.read(x.page(0), &mut window[1]);
        noc.read(scaler.page(0), &mut window[2]);
        noc.read_barrier();
        window.push();
    }

    #[compute]
    fn maximum(
        mut regs: DstRegs,
        rounds: u32,
        mut tiles: Consumer<Bf16>,
        mut products: Local<Bf16>,
        mut maxima: Producer<Bf16>,
    ) {
        let window = tiles.wait(3);
        let mut product = products.reserve(1);
        let dst = regs.acquire();
        dst[0].copy(&window[0]);
        for _ in 0..rounds {
            dst[0].matmul(&window[0], &window[1]);
        }
        let dst = dst.commit();
        dst[0].pack(&mut product[0]);
        dst.release();
        product.push();

        let product = products.wait(1);
        let mut out = maxima.reserve(1);
        let dst = regs.acquire();
        dst[0].reduce_max_row(&product[0], &window[2]);
        let dst = dst.commit();
        dst[0].pack(&mut out[0]);
        dst.release();
        product.pop();
        window.pop();
        out.push();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut maxima: Consumer<Bf16>) {
        let tile = maxima.wait(1);
        noc.write(&tile[0], y.page(noc.here().x));
        noc.write_barrier();
        tile.pop();
    }
}

struct Maxima {
    x: Tensor<Bf16>,
    scaler: Tensor<Bf16>,
    y: Tensor<Bf16>,
}

impl Maxima {
    fn new(device: &Device, weight: f32) -> Self {
        Self {
            x: device.upload(&numbers(8 * 1024), [256, 32]).unwrap(),
            scaler: device.upload(&[weight; 1024], [32, 32]).unwrap(),
            y: device.alloc([256, 1]).unwrap(),
        }
    }

    fn launch(&mut self, rounds: u32) -> Launch<'_> {
        row_maxima::Args { x: &self.x, scaler: &self.scaler, y: &mut self.y, rounds }.on(Cores::grid(8, 1))
    }
}

#[test]
fn a_repeat_checks_its_scaler_and_changes_nothing_if_that_is_wrong() {
    let device = &n150();
    for is_repeat in [false, true] {
        assert_eq!(device.run(Maxima::new(device, 1.0).launch(1)).unwrap().is_repeat(), is_repeat);
    }
    let mut wrong = Maxima::new(device, 2.0);
    assert_eq!(device.run(wrong.launch(1)).unwrap_err().code(), Code::MaximumScaler);
    assert_eq!(device.download(&wrong.y).unwrap_err().code(), Code::Unwritten);
    assert!(device.run(Maxima::new(device, 1.0).launch(1)).unwrap().is_repeat());
}

#[test]
fn a_repeat_does_not_depend_on_the_number_of_threads() {
    let device = &n150();
    let mut results = Vec::new();
    for threads in [1, 2, 7] {
        for is_repeat in [false, true] {
            let mut maxima = Maxima::new(device, 1.0);
            let report = device.run(maxima.launch(60).threads(threads)).unwrap();
            assert_eq!(report.is_repeat(), is_repeat);
            results.push((report.cycles(), device.download_bytes(&maxima.y).unwrap()));
        }
    }
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn the_launch_that_was_used_longest_ago_is_forgotten() {
    let device = &n150();
    device.set_launch_cache_limit(1 << 20);
    let mut maxima = Maxima::new(device, 1.0);
    let mut is_remembered = |rounds| match device.verify(maxima.launch(rounds)) {
        Verdict::Safe(report) => report.is_repeat(),
        other => panic!("{other}"),
    };
    assert!(!is_remembered(0));
    for rounds in 1..200 {
        assert!(!is_remembered(rounds));
        assert!(is_remembered(0));
    }
    assert!(is_remembered(199));
    assert!(!is_remembered(1));
}

/// Reads the first elements of a row.
#[tt_kernel::program(buffers(row(depth = 1, width = 16)))]
mod read_row {
    use tt_kernel::prelude::*;

    #[reader]
    fn read<F: Plain>(noc: Noc0, x: Input<Row<F>>, prints: bool, mut row: Scratch<Row<F>>) {
        noc.read(x.page(0), &mut row[0]);
        noc.read_barrier();
        if prints {
            dprint!("{}", &row[0]);
        }
    }
}

#[test]
fn a_launch_that_prints_is_never_a_repeat() {
    let device = &n150();
    for value in [1.0, 2.0] {
        let x = &device.upload_as::<Row<Any>>(DataFormat::F32, &[value; 16], [16], Placement::Dram).unwrap();
        let run = |prints| device.run(read_row::Args { x, prints }.on(Core::new(0, 0))).unwrap();
        assert!(run(true).printed()[0].text.starts_with(&format!("[{value}")));
        assert_eq!(run(false).is_repeat(), value == 2.0);
    }
}

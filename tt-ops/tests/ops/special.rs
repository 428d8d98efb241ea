//! Infinities and NaN come through every operation as in IEEE arithmetic, or are an error.

use ndarray::{Axis, Zip};
use tt_ops::DataFormat::{self, Bf16, Bfp4, Bfp8, F32};
use tt_ops::{
    Activation, Attention, Binary, Code, Collective, Conv2d, Matmul, Mesh, MeshTensor, Storage, Tensor, Topology, Unary,
};

use crate::elementwise::{binary, unary};
use crate::harness::{Case, Exact, cases, read};
use crate::matmul::{product, transposed};
use crate::rows::{softmax, sum};

/// The bits of both infinities, and of quiet and signalling NaN of both signs. Each is also a `bf16`.
const SPECIAL: [u32; 6] = [0x7F80_0000, 0xFF80_0000, 0x7FC0_0000, 0xFFC0_0000, 0x7F81_0000, 0xFF81_0000];

/// Stores the bits of `bf16` elements, since an upload would make every NaN the same.
#[tt_kernel::program(buffers(wide = 1, narrow = 1))]
mod upper_halves {
    use tt_kernel::prelude::*;

    #[reader]
    fn copy(noc: Noc0, x: Input<F32>, y: Output<Bf16>, mut wide: Scratch<F32>, mut narrow: Scratch<Bf16>) {
        for page in 0..x.pages() {
            noc.read(x.page(page), &mut wide[0]);
            noc.read_barrier();
            for element in 0..1024 {
                noc.store_bits(&mut narrow[0], element, wide[0].load_bits(element) >> 16);
            }
            noc.write(&narrow[0], y.page(page));
            noc.write_barrier();
        }
    }
}

/// A tensor of `bf16` or `f32` with the signs and payloads of `values`, and the values as it holds them.
pub fn exactly(case: &Case, values: &ndarray::ArrayD<f32>, format: DataFormat) -> (Tensor, Exact) {
    let mut tensor = Tensor::from_ndarray(&case.context, values, F32).unwrap();
    if format == Bf16 {
        let mut y = case.context.device().alloc(values.shape()).unwrap();
        let args = upper_halves::Args { x: tensor.tiles().unwrap().as_type().unwrap(), y: &mut y };
        case.context.device().run(args.on(tt_kernel::Core::new(0, 0))).unwrap();
        tensor = Tensor::from_tiles(&case.context, y);
    }
    let stored = read(&tensor);
    (tensor, stored)
}

/// Values from -2 to 2 and some zeros, of which about one in `rarity` is infinite or NaN.
pub fn sprinkled(case: &mut Case, shape: &[usize], format: DataFormat, rarity: usize) -> (Tensor, Exact) {
    let values = case.values(shape, -2.0, 2.0).mapv(|value| match case.rng.usize(..rarity) {
        0 => f32::from_bits(case.pick(&SPECIAL)),
        1 => 0.0,
        _ => value as f32,
    });
    exactly(case, &values, format)
}

/// Asserts the same infinities and NaN, and finite values within `tolerance` times one more than their size. Only an
/// `f32` must tell NaN from infinity.
#[track_caller]
pub fn assert_alike(name: impl std::fmt::Debug, tensor: tt_ops::Result<Tensor>, expected: &Exact, tolerance: f64) {
    let tensor = tensor.unwrap();
    assert_eq!(tensor.shape(), expected.shape());
    for ((index, &got), &want) in read(&tensor).indexed_iter().zip(expected) {
        let alike = if want.is_nan() {
            got.is_nan() || got.is_infinite() && tensor.format() != F32
        } else {
            got == want || want.is_finite() && (got - want).abs() <= tolerance * (1.0 + want.abs())
        };
        assert!(alike, "{name:?} gives {tensor:?} with {got} for {want} at {index:?}");
    }
}

fn tolerance(format: DataFormat) -> f64 {
    if format == F32 { 1e-5 } else { 0.02 }
}

fn max_or_nan(values: &Exact, axis: usize) -> Exact {
    values.fold_axis(Axis(axis), f64::NEG_INFINITY, |&a, &b| binary(Binary::Max, a, b)).insert_axis(Axis(axis))
}

#[test]
fn binary_functions_follow_ieee() {
    use Binary::*;
    cases(2, |case| {
        for formats in [[Bf16, Bf16], [Bf16, F32], [F32, Bf16], [F32, F32]] {
            let shapes = case.pick(&[[[9, 40], [9, 40]], [[9, 40], [9, 1]], [[1, 40], [9, 40]], [[9, 1], [1, 40]]]);
            let (a, left) = sprinkled(case, &shapes[0], formats[0], 3);
            let (b, right) = sprinkled(case, &shapes[1], formats[1], 3);
            for function in [Add, Sub, Mul, Div, Max, Min, Eq, Ne, Lt, Le, Gt, Ge] {
                let pairs = Zip::from(left.broadcast(vec![9, 40]).unwrap()).and_broadcast(&right);
                let expected = pairs.map_collect(|&a, &b| binary(function, a, b));
                assert_alike((function, formats), a.binary(function, &b), &expected, 0.01);
            }
        }
    });
}

#[test]
fn no_unary_step_makes_a_number_of_nan() {
    use Unary::*;
    cases(2, |case| {
        let values = ndarray::Array1::from_iter(SPECIAL.map(f32::from_bits).into_iter().chain([-1.5, 0.0, 2.0]));
        for format in [Bf16, F32] {
            let (x, values) = exactly(case, &values.clone().into_dyn(), format);
            let plain = [Add(1.0), Mul(0.25), Mul(0.0), Div(3.0), Rdiv(2.0), Abs, Negative, Relu, Square, Recip, Sqrt];
            for step in plain.into_iter().chain([Exp, Rsqrt, Log, Tanh, Sigmoid, Erf, Sin, Cos]) {
                assert_alike((step, format), x.unary_chain(&[step]), &values.mapv(|value| unary(step, value)), 0.01);
            }
            // The NaN of the second step passes from one launch to the next.
            let steps = [Negative, Log, Negative, Add(1.0), Negative, Mul(2.0), Negative, Add(1.0), Relu, Tanh];
            let expected = values.mapv(|value| steps.iter().fold(value, |value, &step| unary(step, value)));
            assert_alike(format, x.unary_chain(&steps), &expected, 0.01);
        }
    });
}

#[test]
fn reductions_follow_ieee() {
    cases(16, |case| {
        let shape = case.shape(1..=3);
        let format = case.pick(&[Bf16, F32]);
        let axes: Vec<usize> = (0..shape.len()).filter(|_| case.rng.bool()).collect();
        let terms: usize = axes.iter().map(|&axis| shape[axis]).product();
        let (x, values) = sprinkled(case, &shape, format, terms + 2);
        let named: Vec<isize> = axes.iter().map(|&axis| axis as isize).collect();
        let total = axes.iter().fold(values.clone(), |all, &axis| sum(&all, axis));
        let greatest = axes.iter().fold(values, |all, &axis| max_or_nan(&all, axis));
        assert_alike("sum", x.sum(&named), &total, tolerance(format));
        assert_alike("mean", x.mean(&named), &(total / terms as f64), tolerance(format));
        assert_alike("max", x.max(&named), &greatest, 0.0);
    });
}

/// Rows of `width` with each special value at a random place, rows of nothing else, and ordinary rows between them.
fn special_rows(case: &mut Case, width: usize) -> ndarray::ArrayD<f32> {
    let mut values = case.values(&[16, width], -2.0, 2.0).mapv(|value| value as f32);
    for (row, bits) in SPECIAL.into_iter().enumerate() {
        values[[row + 1, case.rng.usize(..width)]] = f32::from_bits(bits);
        values.index_axis_mut(Axis(0), row + 8).fill(f32::from_bits(bits));
    }
    (values[[14, 0]], values[[14, width - 1]]) = (f32::INFINITY, f32::NEG_INFINITY);
    values
}

#[test]
fn a_softmax_that_is_not_defined_is_not_finite() {
    cases(2, |case| {
        for (format, width) in [(Bf16, 1), (Bf16, 64), (Bf16, 75), (Bf16, 6100), (F32, 75)] {
            let rows = special_rows(case, width);
            let (x, values) = exactly(case, &rows, format);
            let expected = softmax(&values, 1);
            assert_alike(("rows", width), x.softmax(1), &expected, tolerance(format));
            if width > 100 {
                continue;
            }
            let (columns, _) = exactly(case, &rows.t().to_owned(), format);
            assert_alike(("columns", width), columns.softmax(0), &transposed(&expected), tolerance(format));

            let (other, added) = sprinkled(case, &[16, width], Bf16, 3 * width);
            let expected = softmax(&(values + added), 1);
            assert_alike(("masked", width), x.masked_softmax(1, &other), &expected, tolerance(format));
            assert_alike(("as the mask", width), other.masked_softmax(1, &x), &expected, tolerance(Bf16));
        }
    });
}

#[test]
fn norms_follow_ieee() {
    cases(2, |case| {
        for (format, width) in [(Bf16, 1), (Bf16, 3), (Bf16, 75), (Bf16, 6100), (F32, 75)] {
            let rows = special_rows(case, width);
            let (x, values) = exactly(case, &rows, format);
            let normal = |values: Exact| &values / (sum(&values.pow2(), 1) / width as f64 + 1e-5).sqrt();
            let centred = normal(&values - sum(&values, 1) / width as f64);
            assert_alike(("layer_norm", width), x.layer_norm(None, None, 1e-5), &centred, tolerance(format));
            assert_alike(("rms_norm", width), x.rms_norm(None, 1e-5), &normal(values), tolerance(format));
            if width == 75 {
                let (weight, factors) = sprinkled(case, &[width], format, 8);
                let (bias, added) = sprinkled(case, &[width], format, 8);
                let y = x.layer_norm(Some(&weight), Some(&bias), 1e-5);
                assert_alike("weight and bias", y, &(centred * factors + added), tolerance(format));
            }
        }
    });
}

#[test]
fn a_square_that_overflows_is_not_lost() {
    cases(2, |case| {
        let x = Tensor::from_slice(&case.context, &[2f32.powi(100), 1.0, -(2f32.powi(100))], [3], Bf16).unwrap();
        assert_alike("layer_norm", x.layer_norm(None, None, 1e-5), &Exact::from_elem(vec![3], f64::NAN), 0.0);
        assert_alike("rms_norm", x.rms_norm(None, 1e-5), &Exact::zeros(vec![3]), 0.0);
    });
}

#[test]
fn block_formats_keep_what_is_not_finite() {
    cases(2, |case| {
        for format in [Bfp8, Bfp4] {
            let of = |values: [f32; 2]| Tensor::from_slice(&case.context, &values, [2, 1], format).unwrap();
            let x = of([f32::NEG_INFINITY, f32::NAN]);
            let expected = Exact::from_shape_vec(vec![2, 1], vec![f64::NEG_INFINITY, f64::NAN]).unwrap();
            assert_alike("product", &x * of([0.25; 2]), &expected, 0.0);
            assert_alike("mean", x.mean([1]), &expected, 0.0);
            assert_alike("max", x.max([1]), &expected, 0.0);
            assert_alike("exp", x.exp(), &expected.exp(), 0.0);
            assert_alike("softmax", x.softmax(1), &(&expected * 0.0), 0.0);
            assert_alike("layer_norm", x.layer_norm(None, None, 1e-5), &(&expected * 0.0), 0.0);
        }
    });
}

#[test]
fn a_query_that_sees_no_key_gets_nan() {
    cases(2, |case| {
        for (format, keys) in [(Bf16, 5), (F32, 40), (Bf16, 300)] {
            let (q, query) = case.uniform(&[3, 8], format, -1.0, 1.0);
            let (k, key) = case.uniform(&[keys, 8], format, -1.0, 1.0);
            // The first query sees nothing, and the second only the last key.
            let hidden = |at: ndarray::IxDyn| at[0] == 0 || at[0] == 1 && at[1] + 1 < keys;
            let added = Exact::from_shape_fn(vec![3, keys], |at| if hidden(at) { f64::NEG_INFINITY } else { 0.0 });
            let (mask, _) = case.upload(&added, format);
            let expected = product(&softmax(&(product(&query, &transposed(&key)) + added), 1), &key);
            assert_alike(keys, Attention::new(&q, &k, &k).scale(1.0).mask(&mask).run(), &expected, 0.02);
        }
    });
}

#[test]
fn products_refuse_what_the_matrix_unit_cannot_carry() {
    cases(2, |case| {
        for (bits, format) in SPECIAL.into_iter().zip([Bf16, F32].into_iter().cycle()) {
            let mut spoiled = |shape: &[usize]| {
                let mut values = ndarray::ArrayD::from_elem(shape, 0.25);
                let index = case.rng.usize(..values.len());
                values.as_slice_mut().unwrap()[index] = f32::from_bits(bits);
                exactly(case, &values, format).0
            };
            let (bad, bad_row, bad_image) = (spoiled(&[40, 40]), spoiled(&[40]), spoiled(&[1, 2, 2, 40]));
            let good = Tensor::from_slice(&case.context, &[0.01; 1600], [40, 40], format).unwrap();
            let layer = |weight: &Tensor| Conv2d::new(&weight.reshape([40, 40, 1, 1]).unwrap()).unwrap();
            let image = good.reshape([1, 5, 8, 40]).unwrap();
            let results = [
                bad.matmul(&good),
                good.matmul(&bad),
                good.linear(&good, Some(&bad_row), Some(Activation::Relu)),
                Matmul::new(&bad, &good).split_signs().run(),
                layer(&good).run(&bad_image),
                layer(&bad).run(&image),
                layer(&good).bias(&bad_row).run(&image),
                Attention::new(&bad, &good, &good).run(),
                Attention::new(&good, &bad, &good).run(),
                Attention::new(&good, &good, &bad).run(),
            ];
            for (index, result) in results.into_iter().enumerate() {
                assert_eq!(result.err().map(|error| error.code()), Some(Code::NonFinite), "{index} with {bits:x}");
            }
            let masked = Attention::new(&good, &good, &good).mask(&bad).run();
            assert_eq!(masked.is_ok(), f32::from_bits(bits) == f32::NEG_INFINITY, "a mask with {bits:x}");
        }
        let huge = Tensor::from_slice(&case.context, &[2f32.powi(100)], [1], Bf16).unwrap();
        assert_eq!(huge.matmul(&huge).unwrap_err().code(), Code::NonFinite);
    });
}

#[test]
fn nan_survives_every_layout() {
    cases(2, |case| {
        for format in [Bf16, F32] {
            let rows = Storage::new(format).row_major();
            let x = Tensor::from_slice(&case.context, &[f32::NAN, -f32::NAN], [2, 1], rows).unwrap();
            let expected = Exact::from_elem(vec![2, 1], f64::NAN);
            assert_alike("recip", x.recip(), &expected, 0.0);
            assert_alike("ne", x.binary(Binary::Ne, &x), &Exact::ones(vec![2, 1]), 0.0);
            assert_alike("rms_norm", x.rms_norm(None, 1e-5), &expected, 0.0);
        }
    });
}

#[test]
fn collectives_follow_ieee() {
    let mesh = Mesh::open(Topology::ring(4)).unwrap();
    for format in [Bf16, F32] {
        let mut total = Exact::zeros(vec![8, 40]);
        let parts = mesh.contexts().iter().zip(0..).map(|(context, seed)| {
            let mut case = Case { rng: fastrand::Rng::with_seed(seed), context: context.clone() };
            let (part, values) = sprinkled(&mut case, &[8, 40], format, 5);
            total += &values;
            part
        });
        let x = MeshTensor::from_parts(&mesh, parts.collect()).unwrap();
        let all = x.all_reduce(Collective::all()).unwrap().into_parts();
        let scattered = x.reduce_scatter(0, Collective::all()).unwrap().into_parts();
        for ((all, scattered), rows) in all.into_iter().zip(scattered).zip(total.axis_chunks_iter(Axis(0), 2)) {
            assert_alike("all_reduce", Ok(all), &total, 2.0 * tolerance(format));
            assert_alike("reduce_scatter", Ok(scattered), &rows.to_owned(), 2.0 * tolerance(format));
        }
    }
}

#[test]
fn f16_refuses_what_it_cannot_hold() {
    cases(1, |case| {
        for value in [f32::NAN, f32::NEG_INFINITY] {
            let error = Tensor::from_slice(&case.context, &[1.0, value], [2], DataFormat::F16).unwrap_err();
            assert!(error.to_string().contains("f16 cannot hold"), "{error}");
        }
    });
}

#[test]
fn the_maximum_of_a_narrow_result_does_not_miss_its_nan() {
    cases(2, |case| {
        let of = |values: [f32; 2]| Tensor::from_slice(&case.context, &values, [2], Bf16).unwrap();
        let (ones, spoilt, infinite) = (of([1.0; 2]), of([f32::NAN, 1.0]), of([f32::INFINITY, 1.0]));
        for result in [&ones - &spoilt, &spoilt - &spoilt, &infinite - &infinite, &spoilt * -1.0] {
            assert_eq!(result.unwrap().max([0]).unwrap().to_vec::<f32>().unwrap(), [f32::INFINITY]);
        }
    });
}

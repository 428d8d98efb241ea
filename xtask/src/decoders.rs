//! Predicts the time of a decoder's operations on shapes that are hard to make fast, with default settings.

use tt_examples::Result;
use tt_ops::DataFormat::{Bf16, Bfp8};
use tt_ops::{Attention, Board, Cores, Sharding, Storage, Tensor};

use crate::timed::{Stopwatch, microseconds};

pub fn run() -> Result {
    let watch = Stopwatch::open(Board::N150)?;
    let context = &watch.context;
    let zeros = |shape: &[usize]| Tensor::zeros(context, shape, Bf16);
    println!("| Work | Launches | Predicted, µs |\n|---|---|---|");
    let print = |name: &str| {
        let lap = watch.lap();
        println!("| {name} | {} | {:.1} |", lap.0.len(), microseconds(lap.time()));
    };

    let cache = zeros(&[8, 4096, 128])?;
    Attention::new(&zeros(&[32, 1, 128])?, &cache, &cache).run()?;
    print("Decode attention, 32 and 8 heads of 128, 4,096 keys");
    let shards = Storage::new(Bf16).placed(Sharding::width(Cores::grid(8, 8)));
    Tensor::zeros(context, [32, 8192], shards)?.rms_norm(Some(&zeros(&[8192])?), 1e-5)?;
    print("RMS norm of 32x8192, width-sharded");
    Tensor::zeros(context, [8, 8192, 128], Bfp8)?.update_cache(4321, &zeros(&[8, 1, 128])?)?;
    print("One token into a `bfp8` cache of 8x8192x128");
    for shape in [&[32, 1, 576][..], &[32, 576]] {
        zeros(shape)?.linear(&zeros(&[576, 576])?, None, None)?;
        print(&format!("`linear` on `{shape:?}`"));
    }
    let logits = zeros(&[1, 49_152])?;
    logits.softmax(-1)?;
    print("Softmax of 1x49152");
    logits.argmax(-1)?;
    print("`argmax` of 1x49152");
    logits.top_k(50, -1)?;
    print("`top_k(50)` of 1x49152");
    Ok(())
}

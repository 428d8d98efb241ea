//! Launches generated programs, and knows what they should compute.

use std::sync::Arc;

use fastrand::Rng;
use tt_kernel::__private::{Placer, layout};
use tt_kernel_ir::program::Program;
use tt_kernel_parse::Witness;
use tt_runtime::{Bf16, Board, Core, Cores, Device, Launch, Result, Tensor, Verdict};

use crate::generate::Meaning;

/// The tiles of each input: more than any launch reads.
const TILES: usize = 256;
const ELEMENTS: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Arguments {
    pub n: u32,
    pub block: u32,
    pub flag: bool,
    pub width: u32,
    /// The cores of the launch, unless they are a row of `width`.
    pub cores: Option<&'static [Core]>,
}

impl Arguments {
    pub fn random(random: &mut Rng, meaning: &Meaning) -> Self {
        let block = meaning.fixed_block.unwrap_or(random.u32(1..=4));
        let n = if meaning.whole_blocks { block * random.u32(1..=3) } else { random.u32(1..=9) };
        Self { n, block, flag: random.bool(), width: random.u32(1..=4), cores: None }
    }

    /// These arguments, with those that a witness names replaced, on its cores or on a row that has its core.
    pub fn with(self, witness: &Witness) -> Self {
        let value =
            |name: &str| witness.values.iter().find(|(known, _)| known == name).map(|(_, words)| words[0] as u32);
        Self {
            n: value("n").unwrap_or(self.n),
            block: value("block").unwrap_or(self.block),
            flag: value("flag").map_or(self.flag, |flag| flag != 0),
            width: value("width").unwrap_or(self.width.max(witness.core.x + 1)),
            cores: (!witness.cores.is_empty()).then(|| &*witness.cores.clone().leak()),
        }
    }
}

pub struct Bench {
    device: Device,
    values: [Vec<f32>; 2],
    inputs: [Tensor<Bf16>; 2],
}

impl Bench {
    pub fn new(board: Board) -> Self {
        let (device, mut random) = (Device::open(board).unwrap(), Rng::with_seed(0));
        // Sums of small integers are exact in bf16.
        let values = [(); 2].map(|()| (0..TILES * ELEMENTS).map(|_| f32::from(random.u8(1..30))).collect::<Vec<_>>());
        let inputs = values.each_ref().map(|values| device.upload(values, [32 * TILES, 32]).unwrap());
        Self { device, values, inputs }
    }

    fn output(&self, arguments: Arguments) -> Tensor<Bf16> {
        self.device.alloc([32 * (arguments.width * arguments.n).max(1) as usize, 32]).unwrap()
    }

    fn launch<'a>(&'a self, program: &Arc<Program>, arguments: Arguments, z: &'a Tensor<Bf16>) -> Launch<'a> {
        let cores =
            arguments.cores.map_or_else(|| Cores::grid(arguments.width, 1).into(), |cores| cores.to_vec().into());
        let placer = Placer::lowered(Arc::clone(program), cores)
            .uniform("n", &layout(), &arguments.n)
            .uniform("block", &layout(), &arguments.block)
            .uniform("flag", &layout(), &arguments.flag)
            .uniform("width", &layout(), &arguments.width);
        placer.tensor("x", &self.inputs[0]).tensor("y", &self.inputs[1]).tensor("z", z).finish().threads(1)
    }

    pub fn verify(&self, program: &Arc<Program>, arguments: Arguments) -> Verdict {
        self.device.verify(self.launch(program, arguments, &self.output(arguments)))
    }

    /// The bytes of the output, under the timed schedule or a shuffled one.
    pub fn run(&self, program: &Arc<Program>, arguments: Arguments, shuffle: Option<u64>) -> Result<Vec<u8>> {
        let z = self.output(arguments);
        self.device.run(shuffle.into_iter().fold(self.launch(program, arguments, &z), Launch::shuffle))?;
        self.device.download_bytes(&z)
    }

    /// The bytes that a correct program gives.
    pub fn expected(&self, meaning: &Meaning, Arguments { n, flag, width, .. }: Arguments) -> Vec<u8> {
        let (n, width, [x, y]) = (n as usize * ELEMENTS, width as usize, &self.values);
        let element = |index: usize| {
            let core = if meaning.rotates { (index / n + width - 1) % width } else { index / n };
            let own = core * n + index % n;
            x[if meaning.multicasts { index % n } else { own }]
                + if meaning.adds_y { y[own] } else { 0.0 }
                + if meaning.adds_resident && flag { x[index % ELEMENTS] } else { 0.0 }
        };
        let values: Vec<_> = (0..width * n).map(element).collect();
        self.device.download_bytes(&self.device.upload::<Bf16>(&values, [values.len() / 32, 32]).unwrap()).unwrap()
    }
}

//! The process that stands in for the worker, and the one program that it knows.

use std::path::PathBuf;

use tempfile::TempDir;
use tt_export::Metalium;
use tt_runtime::{Bf16, Core, Device, Result, Tensor};

#[tt_kernel::program(buffers(tile = 1), allow(TT0401))]
pub mod copy {
    use tt_kernel::prelude::*;

    /// It hangs unless `extra` is 0.
    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, extra: u32, never: Semaphore, mut tile: Scratch<Bf16>) {
        never.wait_min(extra);
        for page in 0..x.pages() {
            noc.read(x.page(page), &mut tile[0]);
            noc.read_barrier();
            noc.write(&tile[0], y.page(page));
            noc.write_barrier();
        }
    }
}

pub struct StandIn {
    folder: TempDir,
    program: PathBuf,
}

impl StandIn {
    /// `stand_in.py` lists the faults.
    pub fn new(fault: &str) -> Self {
        Self::linked("stand_in.py", fault)
    }

    /// The real worker, with the stand-in for ttnn.
    pub fn for_ttnn_alone() -> Self {
        Self::linked("real_worker.py", "python")
    }

    fn linked(script: &str, name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join(name);
        std::os::unix::fs::symlink(format!("{}/tests/live/{script}", env!("CARGO_MANIFEST_DIR")), &program).unwrap();
        Self { folder, program }
    }

    pub fn options(&self) -> Metalium {
        Metalium::new().simulator(None).python(&self.program)
    }

    pub fn log(&self) -> Vec<String> {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap().lines().map(String::from).collect()
    }

    /// What follows `word` in the log.
    pub fn logged(&self, word: &str) -> String {
        self.log().iter().find_map(|line| line.strip_prefix(word)).unwrap().trim().into()
    }
}

/// Two tiles side by side, in which each element is its column.
pub fn counting(device: &Device) -> (Tensor<Bf16>, Vec<f32>) {
    let values: Vec<_> = (0..32 * 64_u16).map(|index| f32::from(index % 64)).collect();
    (device.upload(&values, [32, 64]).unwrap(), values)
}

pub fn launch_copy(device: &Device, x: &Tensor<Bf16>, y: &mut Tensor<Bf16>) -> Result<()> {
    device.run(copy::Args { x, y, extra: 0 }.on(Core::new(0, 0))).map(drop)
}

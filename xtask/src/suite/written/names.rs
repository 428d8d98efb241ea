//! Names and strings that would break C++ or Python if they were copied as they are.
#![allow(non_snake_case, reason = "the names are the test")]

use tt_export::Export;
use tt_kernel::Core;
use tt_runtime::{Bf16, Device, Result};

use super::{floats, record};

#[tt_kernel::program(buffers(class = 2, noc_index = 2))]
mod import {
    use tt_kernel::prelude::*;

    #[device]
    fn r#typeof(r#virtual: u32) -> u32 {
        r#virtual + 1
    }

    #[reader]
    fn int(noc: Noc0, lambda: Input<Bf16>, ttnn: Input<Bf16>, r#for: u32, nULL: u32, mut class: Producer<Bf16>) {
        for uint32_t in 0..r#for {
            let (get_write_ptr, tt_l1_ptr, größe) = (uint32_t + nULL, uint32_t % 2, r#typeof(uint32_t));
            let (cb_class, __asm__, lambda_args) = (get_write_ptr * tt_l1_ptr, größe - 1, größe * 0);
            let mut noc_async_read_barrier = class.reserve(1);
            let double = if cb_class == 0 { lambda } else { ttnn };
            noc.read(double.page(__asm__ + lambda_args), &mut noc_async_read_barrier[0]);
            noc.read_barrier();
            assert!(größe > 0, "a \"quote\", a \\, */ ??/ a line\nbreak and \"\"\" \\");
            if größe > r#for {
                dprint!(
                    "\"{größe:#x}\" {{}} %s \\ ??/ \0 ü\n#error {:.2} {}\\",
                    0.5_f32,
                    &noc_async_read_barrier[0][..4]
                );
            }
            noc_async_read_barrier.push();
        }
    }

    #[compute]
    fn kernel_main(mut regs: DstRegs, r#for: u32, mut class: Consumer<Bf16>, mut noc_index: Producer<Bf16>) {
        for copy_tile in 0..r#for {
            let (pack_tile, mut assert, ttk) = (class.wait(1), noc_index.reserve(1), copy_tile % 2);
            let dst = regs.acquire();
            dst[ttk].copy(&pack_tile[0]);
            let dst = dst.commit();
            dst[ttk].pack(&mut assert[0]);
            dst.release();
            if copy_tile > r#for {
                dprint!("{} {} {}", ttk as u8, ttk == 0, &pack_tile[0]);
            }
            pack_tile.pop();
            assert.push();
        }
    }

    #[writer]
    fn INT(noc: Noc1, device: Output<Bf16>, r#for: u32, mut noc_index: Consumer<Bf16>) {
        for this in 0..r#for {
            let tile = noc_index.wait(1);
            noc.write(&tile[0], device.page(this));
            noc.write_barrier();
            tile.pop();
        }
    }
}

pub fn hostile(device: &Device) -> Result<Export> {
    let lambda = device.upload::<Bf16>(&floats(3 * 1024), [32, 96])?;
    let ttnn = device.upload::<Bf16>(&floats(2 * 1024), [64, 32])?;
    let mut out = device.alloc::<Bf16>([1, 1, 96, 32])?;
    record(
        device,
        import::Args { lambda: &lambda, ttnn: &ttnn, device: &mut out, r#for: 3, nULL: 0 }.on(Core::new(0, 0)),
    )
}

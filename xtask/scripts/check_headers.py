"""Type-checks the kernels of exports against the headers of TT-Metalium 0.81. It needs no simulator.

usage: check_headers.py ROOT FOLDER...

ROOT is where `tt-export/simulator/setup` installs. Warnings are errors, as in ttnn, and so is a deprecated call. Every buffer
is taken to hold bf16 tiles and every tensor to be interleaved. A kernel that several exports share is checked once.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

CXX = Path(__file__).resolve().parents[2] / "tt-export/simulator/cxx"
FLAGS = """-fsyntax-only -std=c++17 -O2 -fno-exceptions -fno-rtti -Wall -Werror -Wno-unused-variable
    -Wno-unused-function -Wno-error=multistatement-macros -Wno-error=parentheses -Wno-error=unused-but-set-variable
    -Wno-error=deprecated-declarations"""
DEFINES = """TENSIX_FIRMWARE KERNEL_BUILD LOCAL_MEM_EN=0 PROGRAMMABLE_CORE_TYPE=0 NOC_MODE=0 DISPATCH_MESSAGE_ADDR=0
    PCIE_NOC_X=0 PCIE_NOC_Y=3 NUM_L1_BANKS=72 IS_NOT_POW2_NUM_L1_BANKS FULL_KERNEL_NAME="kernel" """
CHIP_DEFINES = {
    "wormhole": "ARCH_WORMHOLE NUM_DRAM_BANKS=12 IS_NOT_POW2_NUM_DRAM_BANKS",
    "blackhole": "ARCH_BLACKHOLE NUM_DRAM_BANKS=8 LOG_BASE_2_OF_NUM_DRAM_BANKS=3",
}
# What ttnn defines for a kernel on each fabric.
FABRIC_DEFINES = {
    None: "",
    "FABRIC_1D": "API_TYPE_Linear ROUTING_MODE=0x89",
    "FABRIC_1D_RING": "API_TYPE_Linear ROUTING_MODE=0x91",
    "FABRIC_2D": "API_TYPE_Linear ROUTING_MODE=0xA2 FABRIC_2D",
}
INCLUDES = """../ttnn ../ttnn/cpp .. api hostdevcommon/api hw/inc hw/firmware/src/tt-1xx tt-llk/common
    tt-llk/tools/include hw/inc/internal/tt-1xx hw/inc/internal/tt-1xx/{chip}
    hw/inc/internal/tt-1xx/{chip}/{llk}_defines
    hw/inc/internal/tt-1xx/{chip}/noc hw/ckernels/{llk}/metal/common hw/ckernels/{llk}/metal/llk_io
    tt-llk/tt_llk_{llk}/common/inc tt-llk/tt_llk_{llk}/llk_lib tt-llk/tt_llk_{llk}/llk_lib/hal"""
COMPUTE_INCLUDES = " hw/ckernels/{llk}/metal/llk_api hw/ckernels/{llk}/metal/llk_api/llk_sfpu"
COMPUTE_THREADS = ("UNPACK", "MATH", "PACK")
# For each role, the firmware file that includes the kernel on each of its threads, and that thread's definitions.
THREADS = {
    "reader": [("ncrisck", "COMPILE_FOR_NCRISC PROCESSOR_INDEX=1 NOC_INDEX=0")],
    "writer": [("brisck", "COMPILE_FOR_BRISC PROCESSOR_INDEX=0 NOC_INDEX=1")],
    "compute": [
        ("trisck", f"UCK_CHLKC_{name} COMPILE_FOR_TRISC={index} PROCESSOR_INDEX={index + 2}")
        for index, name in enumerate(COMPUTE_THREADS)
    ],
}
# The accessor arguments of as many interleaved tensors as a kernel is likely to have.
ACCESSORS = (2, 2048) * 32
BF16_TILE = {
    "src_format": 5,
    "dst_format": 5,
    "tile_num_faces": 4,
    "partial_face": 0,
    "tile_face_r_dim": 16,
    "narrow_tile": 0,
    "tile_r_dim": 32,
    "tile_c_dim": 32,
    "tile_size": 2048,
    "num_faces_r_dim": 2,
    "num_faces_c_dim": 2,
}


@dataclass(frozen=True)
class Kernel:
    """A kernel and how it is compiled."""

    path: Path = field(compare=False)
    text: str
    chip: str
    role: str
    constants: tuple[int, ...]
    fp32_dest: bool
    full_sync: bool
    fabric: str | None


def kernels_of(folder: Path) -> list[Kernel]:
    recorded = json.loads((folder / "run.json").read_text())
    found = []
    for kernel in recorded["kernels"]:
        path = (folder / kernel["source"]).resolve()
        modes = kernel["fp32_dest"], kernel["full_sync"], recorded.get("mesh", {}).get("fabric")
        found.append(
            Kernel(path, path.read_text(), recorded["chip"], kernel["role"], tuple(kernel["constants"]), *modes)
        )
    return found


def generated_headers(kernel: Kernel) -> dict[str, str]:
    """Stand-ins for the headers that ttnn generates for each kernel."""
    count = 32 if kernel.chip == "wormhole" else 64

    def table(name: str, value: int) -> str:
        return f"constexpr uint{16 if value > 255 else 8}_t {name}[{count}] = {{{f'{value},' * count}}};\n"

    unpack, pack = (
        "".join(table(f"{side}_{key}", value) for key, value in BF16_TILE.items()) for side in ("unpack", "pack")
    )
    source = f'void kernel_main();\n#include "{kernel.path}"\n'
    headers = {f"chlkc_{name.lower()}.cpp": f"#define TRISC_{name}\n{source}" for name in COMPUTE_THREADS}
    descriptors = f"""#pragma once
#if defined(UCK_CHLKC_MATH) || defined(UCK_CHLKC_PACK)
#include "llk_defs.h"
constexpr auto MATH_FIDELITY = ckernel::MathFidelity::HiFi4;
constexpr bool APPROX = false;
#endif
#ifdef UCK_CHLKC_PACK
{table("unpack_src_format", 5)}#else
{unpack}#endif
#if !defined(UCK_CHLKC_MATH) && !defined(UCK_CHLKC_UNPACK)
{pack}#endif
#ifdef COMPILE_FOR_TRISC
constexpr bool DST_ACCUM_MODE = {int(kernel.fp32_dest)};
#define DST_SYNC_MODE DstSync::Sync{"Full" if kernel.full_sync else "Half"}
#endif
"""
    return headers | {"kernel_includes.hpp": source, "defines_generated.h": "", "chlkc_descriptors.h": descriptors}


def check(root: Path, kernel: Kernel) -> bool:
    metal = root / "ttnn/tt_metal"
    wormhole = kernel.chip == "wormhole"
    compute = kernel.role == "compute"
    includes = INCLUDES + (COMPUTE_INCLUDES if compute else "")
    includes = includes.format(chip=kernel.chip, llk="wormhole_b0" if wormhole else kernel.chip)
    arguments = ",".join(map(str, kernel.constants + ACCESSORS))
    defines = f"{DEFINES} {CHIP_DEFINES[kernel.chip]} {FABRIC_DEFINES[kernel.fabric]}"
    defines += f" KERNEL_COMPILE_TIME_ARGS={arguments}"
    flags = [*FLAGS.split(), f"-mcpu=tt-{'wh' if wormhole else 'bh'}{'-tensix' if compute else ''}"]
    with tempfile.TemporaryDirectory() as work:
        for name, text in generated_headers(kernel).items():
            Path(work, name).write_text(text)
        flags += [f"-I{work}", *(f"-I{metal / folder}" for folder in includes.split())]
        for firmware, thread in THREADS[kernel.role]:
            source = metal / f"hw/firmware/src/tt-1xx/{firmware}.cc"
            command = [str(CXX), *flags, *(f"-D{define}" for define in f"{defines} {thread}".split()), str(source)]
            if subprocess.run(command, env={**os.environ, "OLD_SFPI": str(root / "old-sfpi")}, check=False).returncode:
                print(f"{kernel.path} fails for {kernel.chip} ({thread.split()[0]})", file=sys.stderr)
                return False
    return True


def main() -> int:
    if len(sys.argv) < 3:
        print(__doc__, file=sys.stderr)
        return 2
    root, *folders = map(Path, sys.argv[1:])
    kernels = list(dict.fromkeys(kernel for folder in folders for kernel in kernels_of(folder)))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda kernel: check(root, kernel), kernels))
    print(f"{sum(results)} of {len(results)} kernels type-check")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

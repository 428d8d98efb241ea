"""Counts the instructions of Metalium's routines for the vector unit: run CHIP count_instructions.py CSV [NAME...]

It writes a line for each function of our library that Metalium has: the instructions for 32 elements, in a 16-bit DST
and in a 32-bit one. The calls are those that TT-NN makes by default.

ttsim steps every processor and the math thread's queue together, and its clock advances only in the steps in which that
queue has nothing to do. So the unpacker's thread counts the steps, and the ticks of the clock are taken from them. A
known number of instructions is counted in each kernel, in case another ttsim does otherwise.
"""

import sys
from pathlib import Path
from typing import Any

import ttnn  # type: ignore[import-not-found, unused-ignore]

VECTORS = 32
# Building a kernel takes most of the time, so each has several calls.
PER_KERNEL = 8
HALF, ONE, THREE, THIRD, TWENTY = "0x3f000000", "0x3f800000", "0x40400000", "0x3eaaaaab", "0x41a00000"
INT = "<DataFormat::Int32>"


def unary(name: str, *numbers: str, form: str = "") -> tuple[str, str]:
    return f"{name}_tile_init{form}()", f"{name}_tile{form}({', '.join(['0', *numbers])})"


def binary(name: str, form: str = "", init: str = "") -> tuple[str, str]:
    return init or f"{name}_tile_init()", f"{name}_tile{form}(0, 1, 0)"


PLAIN = (
    "exp exp2 expm1 log log1p recip sqrt rsqrt cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erfc"
)
# Our name, and Metalium's init and call.
FLOATS = {name: unary(name) for name in f"{PLAIN} sigmoid silu gelu_tanh hardsigmoid softsign".split()} | {
    "log2": ("log_with_base_tile_init()", "log_with_base_tile<false, true>(0, 0x3fb8aa3b)"),
    "log10": unary("log_with_base", "0x3ede5bd9"),
    "erf": unary("erf", form="<false>"),
    "gelu": unary("gelu", form="<false>"),
    "mish": unary("mish", form="<false>"),
    "softplus": unary("softplus", ONE, ONE, TWENTY),
    "log_sigmoid": (
        "exp_tile_init<true>()",
        "negative_tile(1); exp_tile<true>(1); logsigmoid_tile_init(); logsigmoid_tile(0, 1, 0)",
    ),
    "elu_1": unary("elu", ONE),
    "celu_3": unary("celu", THREE, THIRD),
    "selu": unary("selu", "0x3f867d5f", "0x3fd62d7d"),
    "leaky_relu_8th": unary("leaky_relu", "0x3e000000"),
    "relu6": unary("relu_max", "0x40c00000"),
    "hardswish": (
        "hardsigmoid_tile_init()",
        "hardsigmoid_tile(0); if constexpr (DST_ACCUM_MODE) { mul_binary_tile(0, 1, 0); }",
    ),
    "hardshrink_half": unary("hardshrink", HALF),
    "softshrink_half": unary("softshrink", HALF),
    "threshold_1_20": unary("threshold", ONE, TWENTY),
    **{name: ("rounding_op_tile_init()", f"{name}_tile(0)") for name in ("floor", "ceil", "trunc")},
    "round_ties_even": ("rounding_op_tile_init()", "round_tile(0, 0)"),
    "fract": ("rounding_op_tile_init()", "frac_tile(0)"),
    "div": binary("div_binary"),
    "quotient": binary("div_binary"),
    "pow": binary("power_binary"),
    "atan2": binary("atan2_binary"),
    "fmod": binary("fmod_binary"),
    "remainder": binary("remainder_binary"),
    "is_nan": unary("isnan"),
    "is_infinite": unary("isinf"),
    "is_finite": unary("isfinite"),
    "is_sign_negative": unary("signbit"),
    "clamp_1_3": unary("clamp", ONE, THREE),
    "random_uniform": unary("rand", "0", ONE),
    "dropout": ("dropout_kernel_init(1)", "dropout_tile(0, 0x20000000, 0x3faaaaab)"),
}
INTEGERS = {
    "i32_add": binary("add_int", INT),
    "i32_sub": binary("sub_int", INT),
    "i32_mul": binary("mul_int", INT, f"mul_int_tile_init{INT}()"),
    "i32_div": binary("div_int32_trunc"),
    "i32_rem": binary("fmod_int32"),
    **{
        f"i32_{name}": binary(f"bitwise_{name}_binary", INT, "binary_bitwise_tile_init()")
        for name in ("and", "or", "xor")
    },
    "i32_shl": binary("binary_left_shift", INT, "binary_shift_tile_init()"),
    "i32_shr": binary("binary_right_shift", INT, "binary_shift_tile_init()"),
    "i32_min": binary("binary_min_int32"),
    "i32_max": binary("binary_max_int32"),
    "i32_eq": binary("eq_int", INT, f"eq_int_tile_init{INT}()"),
    "i32_lt": binary("lt_int", INT, f"lt_int_tile_init{INT}()"),
}
# Wormhole's uses a mode of an instruction that ttsim lacks, and at which it ends the process.
REFUSED = {("wormhole_b0", "random_uniform")}
# Nothing, and then 1,024 instructions.
GAUGES = [("", ""), ("", "for (uint32_t i = 0; i < 1024; i++) { TTI_SFPNOP; }")]

UNARY_HEADERS = """activations cbrt clamp dropout eltwise_unary elu erf_erfc exp fill gelu isinf_isnan log1p mish negative rand
    recip relu rounding rsqrt selu softplus sqrt threshold trigonometry"""
HEADERS = """compute_kernel_api compute_kernel_hw_startup add_int_sfpu atan2 binary_bitwise_sfpu binary_comp binary_fmod
    binary_max_min binary_remainder binary_shift div_int32_floor eltwise_binary_sfpu logsigmoid mul_int_sfpu sub_int_sfpu"""

# The first three words pass signals, and each call then has two: its steps, and its ticks.
KERNEL = """
using Word = volatile uint32_t*;

template <typename Call>
__attribute__((noinline)) void count(Word words, uint32_t index, Call call) {
    const uint32_t turn = index + 1;
#ifdef TRISC_MATH
    ckernel::tensix_sync();
    while (words[2] != index) {}
    const Word clock = reinterpret_cast<Word>(RISCV_DEBUG_REG_WALL_CLOCK_L);
    const uint32_t start = *clock;
    words[0] = turn;
    call();
    ckernel::tensix_sync();
    words[1] = turn;
    words[4 + 2 * index] = *clock - start;
#elif defined(TRISC_UNPACK)
    while (words[0] != turn) {}
    uint32_t steps = 0, ended;
    asm volatile("1: addi %0, %0, 3; lw %1, 4(%2); bne %1, %3, 1b" : "+&r"(steps), "=&r"(ended) : "r"(words), "r"(turn));
    words[3 + 2 * index] = steps;
    words[2] = turn;
#endif
}

void kernel_main() {
    const Word words = reinterpret_cast<Word>(get_arg_val<uint32_t>(0));
    compute_kernel_hw_startup(0, 0);
    tile_regs_acquire();
    fill_tile_init();
    fill_tile(0, 0.5f);
    fill_tile(1, 0.5f);
    CALLS
    tile_regs_commit();
    tile_regs_wait();
    tile_regs_release();
}
"""


def source(calls: list[tuple[str, str]]) -> str:
    headers = HEADERS.split() + [f"eltwise_unary/{name}" for name in UNARY_HEADERS.split()]
    includes = "".join(f'#include "api/compute/{header}.h"\n' for header in headers)
    lines = [f"{init}; count(words, {index}, [] {{ {call}; }});" for index, (init, call) in enumerate(calls)]
    return includes + KERNEL.replace("CALLS", "\n".join(lines))


def count(device: Any, calls: list[tuple[str, str]], is_wide: bool) -> list[float]:
    """The instructions of each call for one vector."""
    core = ttnn.CoreCoord(0, 0)
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(core, core)])
    shard = ttnn.ShardSpec(cores, [1, 64], ttnn.ShardOrientation.ROW_MAJOR)
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shard)
    words = ttnn.to_device(ttnn.from_buffer([0] * 64, [1, 64], ttnn.uint32, device).cpu(), device, memory)
    config = ttnn.ComputeConfigDescriptor()
    config.fp32_dest_acc_en = is_wide
    config.math_approx_mode = False
    arguments = ttnn.RuntimeArgs()
    arguments[0][0] = [words.buffer_address()]
    kernel = ttnn.KernelDescriptor(
        kernel_source=source(GAUGES + calls),
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=cores,
        runtime_args=arguments,
        config=config,
    )
    page = ttnn.CBFormatDescriptor(0, ttnn.bfloat16, 2048)
    buffer = ttnn.CBDescriptor(total_size=2048, core_ranges=cores, format_descriptors=[page])
    ttnn.generic_op([words, words], ttnn.ProgramDescriptor(kernels=[kernel], semaphores=[], cbs=[buffer]))

    (found,) = words.cpu().to_list()
    nothing, known, *totals = (found[3 + 2 * index] - found[4 + 2 * index] for index in range(len(GAUGES + calls)))
    if abs(known - nothing - 1024) > 8:
        sys.exit(f"1024 instructions were counted as {known - nothing}, so this ttsim keeps time in another way")
    return [(total - nothing) / VECTORS for total in totals]


def count_what_builds(device: Any, calls: list[tuple[str, str]], is_wide: bool) -> list[str]:
    """The same as text, with a dash for each call that the compiler fails on."""
    try:
        return [f"{instructions:.0f}" for instructions in count(device, calls, is_wide)]
    except RuntimeError as error:
        if "Failed to generate binaries" not in str(error):
            raise
    if len(calls) == 1:
        return ["-"]
    half = len(calls) // 2
    return count_what_builds(device, calls[:half], is_wide) + count_what_builds(device, calls[half:], is_wide)


def main() -> int:
    table = FLOATS | INTEGERS
    names = sys.argv[2:] or list(table)
    if len(sys.argv) < 2 or not set(names) <= set(table):
        print(__doc__)
        return 2
    device = ttnn.open_device(device_id=0)
    cells = {name: [name, "-", "-"] for name in names}
    for is_wide in (False, True):
        wanted = [name for name in names if (is_wide or name in FLOATS) and (ttnn.get_arch_name(), name) not in REFUSED]
        for first in range(0, len(wanted), PER_KERNEL):
            group = wanted[first : first + PER_KERNEL]
            print("counting", *group, flush=True)
            counts = count_what_builds(device, [table[name] for name in group], is_wide)
            for name, instructions in zip(group, counts, strict=True):
                cells[name][1 + is_wide] = instructions
    ttnn.close_device(device)
    Path(sys.argv[1]).write_text("function,bf16,f32\n" + "".join(",".join(row) + "\n" for row in cells.values()))
    return 0


if __name__ == "__main__":
    sys.exit(main())

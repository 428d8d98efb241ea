#!/usr/bin/env python3
"""Records conformance cases on TT-Metalium, and writes their digests into the chip's list of cases.

RUNNER is a command that takes a JSON file of programs as its last argument and runs them on that chip.
xtask/vectors/README.md describes the cases and that file. By default, the cases without a digest are
recorded. The kernels are generated from the operation table, so a recording also tests the table's Metalium calls.
"""

import argparse
import json
import re
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
VECTORS = ROOT / "xtask/vectors"
TILES = 4
A, B, OUT = 0, 1, 16
# Bytes of a tile, and Metalium's name.
FORMATS = {
    "bf16": (2048, "Float16_b"),
    "f32": (4096, "Float32"),
    "bfp8": (1088, "Bfp8_b"),
    "bfp4": (576, "Bfp4_b"),
    "i32": (4096, "Int32"),
    "u32": (4096, "UInt32"),
    "u16": (2048, "UInt16"),
}
# What the arguments of a call in the operation table are in C++.
ARGUMENTS = {name: f"{{{name.lower()}}}" for name in ("A", "B", "I", "J", "Dst", "X", "Y", "Out", "Bits")} | {
    "Transposed": "1",
    "Precise": "false",
    "DstToSrcA": "EltwiseBinaryReuseDestType::DEST_TO_SRCA",
    "DstToSrcB": "EltwiseBinaryReuseDestType::DEST_TO_SRCB",
    "PoolSum": "PoolType::SUM",
    "PoolMax": "PoolType::MAX",
    "PoolMin": "PoolType::MIN",
    "BroadcastRow": "BroadcastType::ROW",
    "BroadcastCol": "BroadcastType::COL",
    "BroadcastScalar": "BroadcastType::SCALAR",
    "DstIsWide": "DST_ACCUM_MODE",
    "DstBits": "DST_ACCUM_MODE ? DataFormat::UInt32 : DataFormat::UInt16",
    "ReduceRow": "ReduceDim::REDUCE_ROW",
    "ReduceCol": "ReduceDim::REDUCE_COL",
    "ReduceScalar": "ReduceDim::REDUCE_SCALAR",
    "DstFormat": "{dst_format}",
    "FromFormat": "uint32_t({from})",
    "ToFormat": "uint32_t({to})",
}
# Cases that agree in these share one program, since compiling it takes most of the time.
PROGRAM_KEYS = ("a", "b", "out", "fidelity", "fp32_dest", "bfp8_precise", "unpack_to_dest")

Case = dict[str, Any]

READER = """#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    for (uint32_t cb = 0; cb < 2; cb++) {
        const uint32_t bytes = get_tile_size(cb);
        const InterleavedAddrGen<true> input = {get_arg_val<uint32_t>(cb), bytes};
        cb_reserve_back(cb, 4);
        for (uint32_t t = 0; t < 4; t++) noc_async_read(input.get_noc_addr(t), get_write_ptr(cb) + t * bytes, bytes);
        noc_async_read_barrier();
        cb_push_back(cb, 4);
    }
}
"""
WRITER = """#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    const uint32_t bytes = get_tile_size(16);
    const InterleavedAddrGen<true> output = {get_arg_val<uint32_t>(0), bytes};
    for (uint32_t t = 0; t < get_arg_val<uint32_t>(1); t++) {
        cb_wait_front(16, 1);
        noc_async_write(get_read_ptr(16), output.get_noc_addr(t), bytes);
        noc_async_write_barrier();
        cb_pop_front(16, 1);
    }
}
"""


@dataclass(frozen=True)
class Operation:
    """A row of the operation table."""

    operands: str
    header: str
    init: str
    call: str
    uninit: str | None
    swapped: bool


def spell(call: str) -> str:
    """A call of the table as C++, with a field in braces for each operand."""
    return re.sub(r"\b[A-Z]\w*", lambda argument: ARGUMENTS[argument[0]], call)


def read_table() -> dict[str, Operation]:
    source = (ROOT / "tt-kernel-ir/src/tile_op.rs").read_text()
    table = {}
    # A row reads `Abs abs(None) Updates { WORK, "HEADER", INIT, CALL, .. }`.
    row = r'(?ms)^ +[A-Z]\w* (\w+)\((\w+)\) \w+ \{[^"{]*"(.*?)"(.*?)\s\}$'
    for method, operands, header, columns in re.findall(row, source):
        init, call, *uninit = map(spell, re.findall(r"\w+(?:<.*?>)?\(.*?\)", columns))
        table[method] = Operation(operands, header, init, call, next(iter(uninit), None), "swapped" in columns)
    return table


TABLE = read_table()


def format_of(file: str) -> str:
    return file.split(".")[1]


def digest(data: bytes) -> str:
    """The 64-bit FNV-1a hash."""
    state = 0xCBF29CE484222325
    for byte in data:
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return f"{state:016x}"


def step_calls(step: str, wide: bool) -> tuple[list[str], list[str]]:
    """The calls for a step such as `mul 0 a b+1`, and those that must follow the pack."""
    method, slot, *words = step.split()
    operation = TABLE[method]
    names: dict[str, object] = {"dst": slot, "out": OUT}
    names["dst_format"] = "DataFormat::" + FORMATS["f32" if wide else "bf16"][1]
    calls = []
    if operation.operands in ("Tile", "Tiles"):
        for (buffer, index), word in zip((("a", "i"), ("b", "j")), (words[0], words[-1]), strict=True):
            names[buffer] = A if word[0] == "a" else B
            names[index] = f"(t + {int(word[1:] or 0)}) % {TILES}"
        order = "Reverse" if operation.swapped else "Regular"
        calls.append(f"reconfig_data_format<SrcOrder::{order}>({{a}}, {{b}})")
    elif operation.operands == "Scalar":
        names["bits"] = f"0x{struct.pack('>f', float(words[0])).hex()}u"
    elif operation.operands == "Formats":
        names["from"], names["to"] = (f"DataFormat::{FORMATS[word][1]}" for word in words)
    else:
        names.update(zip("xy", words, strict=False))
    calls += [operation.init, operation.call]
    after = [operation.uninit] if operation.uninit else []
    return [call.format(**names) for call in calls], [call.format(**names) for call in after]


def section(math: list[str], packs: list[str]) -> list[str]:
    return ["tile_regs_acquire()", *math, "tile_regs_commit()", "tile_regs_wait()", *packs, "tile_regs_release()"]


def case_calls(case: Case) -> list[str]:
    """The statements that fill the four reserved output pages."""
    if case["op"] == "tilize":
        return [f"tilize_init({A}, 4, {OUT})", f"tilize_block({A}, 4, {OUT})", f"tilize_uninit({A}, {OUT})"]
    if case["op"] == "untilize":
        calls = [f"init<4>({A}, {OUT})", f"block<4>({A}, 1, {OUT})", f"uninit({OUT})"]
        return [f"pack_untilize_{call}" for call in calls]
    if case["op"].startswith("matmul_block"):
        shape = f"{int(case['op'].endswith('transposed_b'))}, 2, 2, 2"
        math = [f"reconfig_data_format<SrcOrder::Reverse>({A}, {B})", f"matmul_block_init({A}, {B}, {shape})"]
        math += [f"matmul_block({A}, {B}, {k}, {2 * k}, 0, {shape})" for k in range(2)]
        return section(math, [f"pack_tile<true>({t}, {OUT}, {t})" for t in range(TILES)])

    steps = [step_calls(step, case["fp32_dest"]) for step in case["steps"]]
    math = [call for calls, _ in steps for call in calls]
    pack = f"pack_tile<true>(0, {OUT}, t)"
    packs = [pack]
    if case.get("pack") == "relu":
        packs = ["pack_relu_config(ReluConfig::zero())", pack, "pack_relu_config(ReluConfig::none())"]
    elif case.get("pack") == "add":
        packs = [f"pack_tile<true>(1, {OUT}, t)", "pack_reconfig_l1_acc(1)", pack, "pack_reconfig_l1_acc(0)"]
    body = section(math, packs) + [call for _, after in steps for call in after]
    return [f"for (uint32_t t = 0; t < {TILES}; t++) {{ {'; '.join(body)}; }}"]


def compute_kernel(cases: list[Case]) -> str:
    headers = {"compute_kernel_hw_startup.h", "matmul.h", "pack_untilize.h", "tilize.h"}
    headers |= {TABLE[step.split()[0]].header for case in cases for step in case.get("steps", [])}
    calls = [f"compute_kernel_hw_startup({A}, {B}, {OUT})", f"cb_wait_front({A}, 4)", f"cb_wait_front({B}, 4)"]
    for case in cases:
        calls += [f"cb_reserve_back({OUT}, 4)", *case_calls(case), f"cb_push_back({OUT}, 4)"]
    includes = "".join(f'#include "api/compute/{header}"\n' for header in ["compute_kernel_api.h", *sorted(headers)])
    return includes + "void kernel_main() {\n" + "".join(f"    {call};\n" for call in calls) + "}\n"


def program(cases: list[Case], work: Path, number: int) -> dict[str, Any]:
    first = cases[0]
    source = work / f"compute{number}.cpp"
    source.write_text(compute_kernel(cases))
    files = {"a": first["a"], "b": first["b"] or first["a"]}
    formats = {A: format_of(files["a"]), B: format_of(files["b"]), OUT: first["out"]}
    pages = TILES * len(cases)
    buffers = {
        name: {"page_bytes": FORMATS[format_of(file)][0], "pages": TILES, "load": str(VECTORS / "inputs" / file)}
        for name, file in files.items()
    }
    buffers["out"] = {"page_bytes": FORMATS[first["out"]][0], "pages": pages, "save": str(work / f"{number}.bin")}
    return {
        "name": first["name"],
        "buffers": buffers,
        "cbs": [{"index": i, "format": f, "page_bytes": FORMATS[f][0], "pages": TILES} for i, f in formats.items()],
        "kernels": [
            {"role": "reader", "source": str(work / "reader.cpp"), "args": [["a", "b"]]},
            {"role": "writer", "source": str(work / "writer.cpp"), "args": [["out", pages]]},
            {"role": "compute", "source": str(source), **{key: first[key] for key in PROGRAM_KEYS[3:] if key in first}},
        ],
    }


def record(cases: list[Case], runner: list[str], work: Path) -> dict[str, bytes]:
    """The output of every case that ran. A program that stops the runner is reported and skipped."""
    grouped = defaultdict(list)
    for case in cases:
        grouped[tuple(case.get(key) for key in PROGRAM_KEYS)].append(case)
    groups = list(grouped.values())
    (work / "reader.cpp").write_text(READER)
    (work / "writer.cpp").write_text(WRITER)
    programs = [program(group, work, number) for number, group in enumerate(groups)]

    outputs: dict[str, bytes] = {}
    number = 0
    while number < len(groups):
        (work / "programs.json").write_text(json.dumps(programs[number:]))
        run = subprocess.run([*runner, work / "programs.json"], capture_output=True, text=True, check=False)
        while (saved := work / f"{number}.bin").exists():
            data = saved.read_bytes()
            size = len(data) // len(groups[number])
            outputs |= {case["name"]: data[i * size : (i + 1) * size] for i, case in enumerate(groups[number])}
            number += 1
        if number < len(groups):
            errors = [line for line in (run.stdout + run.stderr).splitlines() if "error" in line.lower()]
            print(f"the program of {groups[number][0]['name']} failed:", *errors[:3], sep="\n  ", file=sys.stderr)
            number += 1
    return outputs


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask record-vectors", description=__doc__)
    parser.add_argument("--only", metavar="PATTERN", help="record the cases whose names match, even if recorded")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="also write each output to FOLDER/CHIP/NAME.bin")
    parser.add_argument("chip", choices=["wormhole", "blackhole"])
    parser.add_argument("runner", nargs="+")
    args = parser.parse_args()

    listing = VECTORS / f"{args.chip}.jsonl"
    cases: list[Case] = [json.loads(line) for line in listing.read_text().splitlines()]
    ours = [case for case in cases if "steps" in case]
    wanted = [case for case in ours if (re.search(args.only, case["name"]) if args.only else "digest" not in case)]
    with tempfile.TemporaryDirectory() as work:
        outputs = record(wanted, args.runner, Path(work))
    for case in wanted:
        if output := outputs.get(case["name"]):
            case["digest"] = digest(output)
            if args.keep:
                (args.keep / args.chip).mkdir(parents=True, exist_ok=True)
                (args.keep / args.chip / f"{case['name']}.bin").write_bytes(output)
    listing.write_text("".join(json.dumps(case) + "\n" for case in cases))
    print(f"recorded {len(outputs)} of {len(wanted)} cases")
    return int(len(outputs) < len(wanted))


if __name__ == "__main__":
    sys.exit(main())

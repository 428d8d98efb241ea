"""Runs an exported program with ttnn, and fails unless its outputs agree with the model's.

usage: run.py [FOLDER...]

Each folder holds an export; the default is the one that this file is in. Outputs must agree bit for bit, apart from
their padding. Exports for a mesh must all be for the same one.
"""

import ctypes
import importlib.util
import inspect
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import ttnn  # type: ignore[import-not-found, unused-ignore]
from numpy.typing import NDArray

WORD_TYPES = {"bf16": "<u2", "u8": "u1", "u16": "<u2", "f32": "<u4", "i32": "<u4", "u32": "<u4"}
BLOCK_BITS = {"bfp8": 8, "bfp4": 4}
BLOCK, EXPONENTS = 16, 64


def host_bytes(tensor: ttnn.Tensor, chip: tuple[int, int] = (0, 0)) -> NDArray[np.uint8]:
    """A read-only view of one chip's part of a host tensor, in device layout."""
    view: NDArray[Any] = np.from_dlpack(tensor.host_buffer().get_shard(ttnn.MeshCoordinate(*chip)))
    return view


def overwrite(view: NDArray[np.uint8], data: bytes, spec: Any) -> None:
    if len(data) > view.nbytes:
        raise ValueError(f"ttnn keeps {view.nbytes} bytes for {spec}, and the model {len(data)}")
    ctypes.memmove(view.ctypes.data, data, len(data))


def chips(device: ttnn.MeshDevice) -> list[tuple[int, int]]:
    rows, columns = device.shape
    return [(row, column) for row in range(rows) for column in range(columns)]


def parts(data: bytes, device: ttnn.MeshDevice) -> dict[tuple[int, int], bytes]:
    """The bytes of each chip, from those of all in turn."""
    size = len(data) // len(chips(device))
    return {chip: data[number * size : (number + 1) * size] for number, chip in enumerate(chips(device))}


def upload(data: bytes, spec: Any, device: ttnn.MeshDevice, is_spread: bool = False) -> ttnn.Tensor:
    """A tensor of exactly these bytes. ttnn's constructors take values, and would round and pad them anew.

    On a mesh, each chip gets its part of them if they are spread, and otherwise all.
    """
    description = (spec.for_ttnn(), device)
    host, tensor = ttnn.allocate_tensor_on_host(*description), ttnn.allocate_tensor_on_device(*description)
    for chip, part in (parts(data, device) if is_spread else dict.fromkeys(chips(device), data)).items():
        overwrite(host_bytes(host, chip), part, spec)
    ttnn.copy_host_to_device_tensor(host, tensor)
    return tensor


def elements(data: bytes, tensor: dict[str, Any], shape: list[int], tile_rows: int) -> NDArray[Any]:
    """The bits of each element that is not padding. Those of a block format have its exponent above its code."""
    words: NDArray[Any]
    if bits := BLOCK_BITS.get(tensor["format"]):
        tiles = np.frombuffer(data, np.uint8).reshape(-1, EXPONENTS + 128 * bits).astype(np.uint32)
        codes = tiles[:, EXPONENTS:]
        if bits == 4:
            codes = np.stack([codes << 4 & 0xF0, codes & 0xF0], -1).reshape(len(tiles), -1)
        words = np.repeat(tiles[:, :EXPONENTS], BLOCK, 1) << 8 | codes
    else:
        words = np.frombuffer(data, WORD_TYPES[tensor["format"]]).astype(np.uint32)
    if not tensor["tiled"]:
        return words[: math.prod(shape)].reshape(shape)
    height, width = [1, 1, *shape][-2:]
    down, across = -(-height // tile_rows), -(-width // 32)
    face_rows = min(tile_rows, 16)
    faces = words.reshape(-1, down, across, tile_rows // face_rows, 2, face_rows, 16).transpose(0, 1, 3, 5, 2, 4, 6)
    return faces.reshape(-1, tile_rows * down, 32 * across)[:, :height, :width].reshape(shape)


def values(words: NDArray[np.uint32], data_format: str) -> NDArray[np.float64]:
    numbers: NDArray[Any] = words
    if data_format in BLOCK_BITS:
        numbers = np.where(words & 0x80, -1.0, 1.0) * (words & 0x7F) * 2.0 ** ((words >> 8) - 133.0)
    elif data_format in ("bf16", "f32"):
        numbers = (words << np.uint32(16 if data_format == "bf16" else 0)).view(np.float32)
    elif data_format == "i32":
        numbers = words.view(np.int32)
    return numbers.astype(np.float64)


def compare(found: bytes, expected: bytes, tensor: dict[str, Any], spec: Any) -> tuple[bool, str]:
    """Whether an output agrees with the model's, and a line that says how well."""
    name, data_format = tensor["name"], tensor["format"]
    shape = spec.shape or [1]
    got, want = (elements(data[: len(expected)], tensor, shape, spec.tile_rows) for data in (found, expected))
    wrong = got != want
    if not wrong.any():
        return True, f"{name}: {want.size} values are identical"
    a, b = values(got, data_format), values(want, data_format)
    first = tuple(int(index) for index in np.argwhere(wrong)[0])
    example = f"{list(first)} is {a[first]} ({got[first]:#x}), and {b[first]} ({want[first]:#x}) in the model"
    return False, f"{name}: {wrong.sum()} of {want.size} values differ; {example}"


def load(folder: Path) -> tuple[Any, Any]:
    """What was recorded of the export in `folder`, and its module."""
    recorded = json.loads((folder / "run.json").read_text())
    spec = importlib.util.spec_from_file_location("exported", folder / recorded["module"])
    if spec is None or spec.loader is None:
        raise ValueError(f"{recorded['module']} is not a Python module")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return recorded, module


def open_device(folder: Path) -> ttnn.MeshDevice:
    """One chip, or the mesh that the export in `folder` is for."""
    try:
        _, module = load(folder)
    except (OSError, RuntimeError, ValueError):
        module = None  # `run` reports it
    return module.MESH.open() if hasattr(module, "MESH") else ttnn.open_device(device_id=0)


def run(folder: Path, device: ttnn.MeshDevice) -> tuple[bool, str]:
    """Whether the export in `folder` agrees with the model, and a line that says how well."""
    recorded, module = load(folder)
    if hasattr(module, "MESH"):
        module.MESH.check(device)
    elif device.get_num_devices() > 1:
        raise ValueError("it is for one chip, and the first export for a mesh; run it by itself")
    if "runs" not in recorded:
        return run_once(folder, device, module, module.TENSORS, recorded)
    for one in recorded["runs"]:
        agrees, line = run_once(folder, device, module, module.TENSORS(**one["sizes"]), {**recorded, **one})
        if not agrees:
            return False, f"for {one['sizes'] | one['keywords']}, {line}"
    return True, f"{len(recorded['runs'])} runs are identical"


def run_once(folder: Path, device: ttnn.MeshDevice, module: Any, specs: Any, recorded: Any) -> tuple[bool, str]:
    tensors = {}
    for tensor in recorded["tensors"]:
        if "input" in tensor:
            data = (folder / tensor["input"]).read_bytes()
        else:
            # Start from the opposite of every bit, so that an output that nothing writes cannot pass.
            data = (~np.fromfile(folder / tensor["expected"], np.uint8)).tobytes()
        tensors[tensor["name"]] = upload(data, specs[tensor["name"]], device, is_spread=True)
        tensors.update({name: tensors[tensor["name"]] for name in tensor.get("other_names", [])})
    function = getattr(module, recorded["function"])
    arguments: dict[str, Any] = tensors | recorded.get("keywords", {})
    for name, members in recorded.get("lists", {}).items():
        arguments[name] = [arguments.pop(member) for member in members]
    function(**arguments, **({"device": device} if "device" in inspect.signature(function).parameters else {}))
    ttnn.synchronize_device(device)

    results = []
    for tensor in recorded["tensors"]:
        if "expected" in tensor:
            host, expected = tensors[tensor["name"]].cpu(), (folder / tensor["expected"]).read_bytes()
            for chip, part in parts(expected, device).items():
                agrees, line = compare(host_bytes(host, chip).tobytes(), part, tensor, specs[tensor["name"]])
                results.append((agrees, f"chip {list(chip)}, {line}" if "mesh" in recorded else line))
    agrees = all(agrees for agrees, _ in results)
    return agrees, "; ".join(line for good, line in results if good == agrees) or "it has no output"


def main() -> int:
    if any(argument.startswith("-") for argument in sys.argv[1:]):
        print(__doc__)
        return 2
    folders = [Path(argument) for argument in sys.argv[1:]] or [Path(__file__).parent]
    sys.dont_write_bytecode = True
    device, failures = open_device(folders[0]), 0
    for folder in folders:
        try:
            with np.errstate(all="ignore"):
                agrees, line = run(folder, device)
        except (OSError, RuntimeError, ValueError) as error:
            agrees, line = False, str(error).split("backtrace:")[0]
        print(f"{'ok' if agrees else 'FAILED'} {folder}: {line}", flush=True)
        failures += not agrees
    ttnn.close_device(device)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

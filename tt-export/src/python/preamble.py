import re

# The exported function may have any of these names.
from builtins import isinstance as _isinstance
from builtins import min as _min
from builtins import set as _set
from builtins import zip as _zip
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache as _lru_cache
from pathlib import Path
from typing import NamedTuple

import ttnn  # type: ignore[import-not-found, unused-ignore]

_FOLDER = Path(__file__).resolve().parent


class Spec(NamedTuple):
    """What the program was verified for."""

    shape: list[int]
    dtype: ttnn.DataType
    layout: ttnn.Layout
    memory_config: ttnn.MemoryConfig
    tile_rows: int = 32

    def for_ttnn(self) -> ttnn.TensorSpec:
        tile, memory = ttnn.Tile([self.tile_rows, 32]), self.memory_config
        return ttnn.TensorSpec(
            ttnn.Shape(self.shape),
            self.dtype,
            self.layout,
            memory.memory_layout,
            memory.shard_spec,
            memory.buffer_type,
            tile,
        )


def _with_headers(path: Path, seen: set[Path]) -> str:
    """The text of a file, with each header that it includes from beside it in the place of the first `#include`."""
    seen.add(path)
    lines = [f'#line 1 "{path.name}"']
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
        included = re.match(r'#include "(.+?)"', line)
        if included and (header := (path.parent / included[1]).resolve()).is_file():
            lines += ["" if header in seen else _with_headers(header, seen), f'#line {number + 1} "{path.name}"']
        else:
            lines.append("" if line == "#pragma once" else line)
    return "\n".join(lines)


def _read_kernels(*files: str) -> dict[str, str]:
    """ttnn gets the kernels as text. It knows a file only by its path, and would go on running an earlier export's."""
    ledger = _FOLDER / ".tt-export"
    if ledger.is_file() and ledger.read_text(encoding="utf-8").endswith("# unfinished\n"):
        raise RuntimeError(f"the export to {_FOLDER} was interrupted, so its files may not match; export it again")
    return {file: _with_headers(_FOLDER / "kernels" / file, _set()) for file in files}


def _cores(*corners: tuple[int, int, int, int]) -> ttnn.CoreRangeSet:
    ranges = [ttnn.CoreRange(ttnn.CoreCoord(x0, y0), ttnn.CoreCoord(x1, y1)) for x0, y0, x1, y1 in corners]
    return ttnn.CoreRangeSet(ranges)


def _sharded(
    scheme: str, cores: ttnn.CoreRangeSet, shape: list[int], order: str, memory: str = "L1"
) -> ttnn.MemoryConfig:
    shards = ttnn.ShardSpec(cores, shape, getattr(ttnn.ShardOrientation, order))
    return ttnn.MemoryConfig(getattr(ttnn.TensorMemoryLayout, scheme), getattr(ttnn.BufferType, memory), shards)


def _listed(name: str, tensors: Sequence[ttnn.Tensor | None] | None, count: int) -> Sequence[ttnn.Tensor | None]:
    if tensors is None:
        return [None] * count
    if not _isinstance(tensors, (list, tuple)) or len(tensors) != count:
        raise ValueError(f"`{name}` must be a list of {count} tensors, as it was when the program was verified")
    return tensors


def _device_of(outputs: list[ttnn.Tensor | None], device: ttnn.MeshDevice | None) -> ttnn.MeshDevice:
    device = next((tensor.device() for tensor in outputs if tensor is not None), device)
    if device is None:
        raise ValueError("this program has no input, so give it an output or the device")
    return device


def _check_device(device: ttnn.MeshDevice | None, arch: str, columns: int, rows: int, banks: int = 0) -> None:
    if device is None:
        raise ValueError("the tensors are on the host; move them with `ttnn.to_device`")
    grid, fix = device.compute_with_storage_grid_size(), "export it again for this board"
    if device.arch().name != arch:
        raise ValueError(f"the program was verified for {arch}, and the device is {device.arch().name}; {fix}")
    if grid.x < columns or grid.y < rows:
        raise ValueError(f"the program needs {columns}x{rows} cores, and the device has {grid.x}x{grid.y}; {fix}")
    if banks not in (0, device.dram_grid_size().x):
        raise ValueError(f"the program needs {banks} DRAM banks, and the device has {device.dram_grid_size().x}; {fix}")


def _with_rank(shape: Sequence[int], rank: int) -> list[int]:
    return [1] * (rank - len(shape)) + list(shape)


def _is_transposed(tensor: ttnn.Tensor) -> bool:
    """ttnn's comparison of two specs does not see this."""
    tile = tensor.tile
    return True in (tile.transpose_of_faces, tile.transpose_within_face)


def _checked(name: str, tensor: ttnn.Tensor | None, spec: Spec, device: ttnn.MeshDevice) -> ttnn.Tensor:
    shape, dtype, layout, memory, tile_rows = spec
    if tensor is None:
        return ttnn.allocate_tensor_on_device(spec.for_ttnn(), device)
    if tensor.device() is None:
        raise ValueError(f"`{name}` is on the host; move it with `ttnn.to_device`")
    if tensor.device().id() != device.id():
        raise ValueError(f"`{name}` is on another device than the first tensor; move it there")
    rank, found = max(len(shape), len(tensor.shape), len(tensor.padded_shape), 2), tensor.memory_config()
    tiled, padded = layout == ttnn.TILE_LAYOUT, _with_rank(shape, rank)
    if tiled:
        padded[-2:] = [-(-side // unit) * unit for side, unit in _zip(padded[-2:], [tile_rows, 32])]
    checks = [
        ("shape", _with_rank(shape, rank), _with_rank(tensor.shape, rank)),
        ("dtype", dtype, tensor.dtype),
        ("layout", layout, tensor.layout),
    ]
    if tiled:
        tile = tensor.tile
        checks += [
            ("tiles of", [tile_rows, 32], list(tile.tile_shape)),
            ("faces of", [_min(tile_rows, 16), 16], list(tile.face_shape)),
            ("transposed tiles:", False, _is_transposed(tensor)),
        ]
    checks += [
        ("memory", (memory.buffer_type, memory.memory_layout), (found.buffer_type, found.memory_layout)),
        ("shards", memory.shard_spec, found.shard_spec),
        ("padded shape", padded, _with_rank(tensor.padded_shape, rank)),
    ]
    for what, wanted, given in checks:
        if wanted != given:
            raise ValueError(f"`{name}` has {what} {given}, not {wanted}; convert it to what the program is for")
    return tensor


def _place(tensor: ttnn.Tensor) -> tuple[ttnn.BufferType, int]:
    return tensor.memory_config().buffer_type, tensor.buffer_address()


def _check_same(first_name: str, first: ttnn.Tensor, name: str, tensor: ttnn.Tensor | None) -> None:
    if tensor is None or tensor.device() is None or _place(tensor) != _place(first):
        raise ValueError(
            f"the program was verified with one tensor for `{first_name}` and `{name}`, and writes it; "
            "give the same for both, or export it with two"
        )


def _check_apart(written: list[str], /, **tensors: ttnn.Tensor) -> None:
    places = {name: _place(tensor) for name, tensor in tensors.items()}
    for name in written:
        for other, place in places.items():
            if other != name and place == places[name]:
                raise ValueError(f"`{name}` is written and is the same tensor as `{other}`; give it one of its own")


def _coordinates(device: ttnn.MeshDevice, columns: int, rows: int) -> list[int]:
    """The NoC coordinates of the logical columns and then of the rows, which depend on the card's harvesting."""
    xs = [device.worker_core_from_logical_core(ttnn.CoreCoord(x, 0)).x for x in range(columns)]
    return xs + [device.worker_core_from_logical_core(ttnn.CoreCoord(0, y)).y for y in range(rows)]


def _buffer(
    cores: ttnn.CoreRangeSet,
    indices: list[int],
    dtype: ttnn.DataType,
    page_size: int,
    pages: int,
    tile_rows: int = 32,
    shard_of: ttnn.Tensor | None = None,
) -> ttnn.CBDescriptor:
    tile = [] if tile_rows == 32 else [ttnn.TileDescriptor(ttnn.Tile([tile_rows, 32]))]
    formats = [ttnn.CBFormatDescriptor(index, dtype, page_size, *tile) for index in indices]
    if shard_of is None:
        return ttnn.CBDescriptor(total_size=pages * page_size, core_ranges=cores, format_descriptors=formats)
    buffer = ttnn.cb_descriptor_from_sharded_tensor(indices[0], shard_of, 0, pages * page_size, cores)
    buffer.format_descriptors = formats
    return buffer


def _shared(first: ttnn.CBDescriptor, *others: ttnn.CBDescriptor) -> ttnn.CBDescriptor:
    """Puts buffers of one size in one memory."""
    first.format_descriptors = [index for buffer in (first, *others) for index in buffer.format_descriptors]
    return first


def _semaphores(cores: ttnn.CoreRangeSet, count: int) -> list[ttnn.SemaphoreDescriptor]:
    return [ttnn.SemaphoreDescriptor(id=number, core_ranges=cores, initial_value=0) for number in range(count)]


def _movement(processor: str, noc: str, dynamic_noc: bool) -> ttnn.DataMovementConfigDescriptor:
    mode = ttnn.NOC_MODE.DM_DYNAMIC_NOC if dynamic_noc else ttnn.NOC_MODE.DM_DEDICATED_NOC
    return ttnn.DataMovementConfigDescriptor(
        getattr(ttnn.DataMovementProcessor, processor), getattr(ttnn.NOC, noc), mode
    )


def _compute(
    fidelity: str, fp32_dest: bool, full_sync: bool, bfp8_precise: bool, unpack_to_dest: list[int]
) -> ttnn.ComputeConfigDescriptor:
    config = ttnn.ComputeConfigDescriptor(
        math_fidelity=getattr(ttnn.MathFidelity, fidelity),
        math_approx_mode=False,
        fp32_dest_acc_en=fp32_dest,
        dst_full_sync_en=full_sync,
        bfp8_pack_precise=bfp8_precise,
    )
    if unpack_to_dest:
        direct, usual = ttnn.UnpackToDestMode.UnpackToDestFp32, ttnn.UnpackToDestMode.Default
        config.unpack_to_dest_mode = [direct if index in unpack_to_dest else usual for index in range(64)]
    return config


def _kernel(
    source: str,
    cores: ttnn.CoreRangeSet,
    config: ttnn.DataMovementConfigDescriptor | ttnn.ComputeConfigDescriptor,
    constants: Sequence[int] = (),
    tensors: Sequence[ttnn.Tensor] = (),
    coordinates: Sequence[int] = (),
    per_core: Mapping[tuple[int, int], list[int]] | None = None,
    dynamic: int = 0,
    any_width: Sequence[int] = (),
    global_semaphores: Sequence[int] = (),
    reports_loads: bool = False,
    links: Sequence[int] | None = None,
) -> ttnn.KernelDescriptor:
    """`dynamic` words follow the coordinates. The tensors at `any_width` have their page sizes among those.

    A kernel that uses the fabric has `links` after each core's own words.
    """
    accessors: list[int] = []
    for position, tensor in enumerate(tensors):
        accessor = list(ttnn.TensorAccessorArgs(tensor).get_compile_time_args())
        accessors += [accessor[0], 0] if position in any_width else accessor
    common = [*(tensor.buffer_address() for tensor in tensors), *coordinates, *[0] * dynamic, *global_semaphores]
    common += [0] * reports_loads
    if links is not None:
        places = [(core.x, core.y) for core in ttnn.corerange_to_cores(cores)]
        per_core = {place: [*(per_core[place] if per_core else []), *links] for place in places}
    runtime_args, own = ttnn.RuntimeArgs(), 0
    for (x, y), words in (per_core or {}).items():
        runtime_args[x][y], own = words, len(words)
    return ttnn.KernelDescriptor(
        # ttnn's cache compares the text but not the number of arguments, and drops any beyond those that it first saw.
        kernel_source=f"{source}// {len(common)} common arguments, and {own} for each core\n",
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=cores,
        compile_time_args=[*constants, *accessors],
        defines=[] if links is None else ttnn.get_fabric_kernel_defines(),
        runtime_args=runtime_args,
        common_runtime_args=common,
        config=config,
    )


def _at_least_two(tensors: list[ttnn.Tensor], device: ttnn.MeshDevice) -> list[ttnn.Tensor]:
    """`generic_op` wants an input and an output."""
    tensors = tensors or [ttnn.allocate_tensor_on_device(ttnn.Shape([32, 32]), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)]
    return tensors * 2


class _Loads(NamedTuple):
    """The kernels of a program that have a `load_in`, each by its place and its name, and the cores that they lie within."""

    kernels: list[tuple[int, str]]
    columns: int
    rows: int


@_lru_cache
def _report_spec(kernels: int, columns: int, rows: int) -> ttnn.TensorSpec:
    """A row in the L1 of each core, with four words for each kernel."""
    width = -(-kernels // 4) * 16
    memory = _sharded("HEIGHT_SHARDED", _cores((0, 0, columns - 1, rows - 1)), [1, width], "ROW_MAJOR")
    return Spec([columns * rows, width], ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT, memory).for_ttnn()


def _reporting(
    launch: Callable[[], object],
    device: ttnn.MeshDevice,
    programs: Mapping[int | None, tuple[ttnn.ProgramDescriptor, _Loads]],
) -> None:
    """Launches, waits, and raises if a kernel has loaded a value outside its range. `programs` go by their chips,
    and one under None runs on all.
    """
    count, columns, rows = 0, 0, 0
    for _, loads in programs.values():
        count, columns, rows = max(count, len(loads.kernels)), max(columns, loads.columns), max(rows, loads.rows)
    report = ttnn.allocate_tensor_on_device(_report_spec(count, columns, rows), device)
    reporters = []
    for chip, (program, loads) in programs.items():
        for slot, (place, name) in enumerate(loads.kernels):
            kernel = program.kernels[place]
            kernel.common_runtime_args[len(kernel.common_runtime_args) - 1] = report.buffer_address() + 16 * slot
            reporters.append((chip, kernel, slot, name))
    launch()
    words = [part.to_list() for part in ttnn.get_device_tensors(report.cpu())]
    for chip, kernel, slot, name in reporters:
        for core in ttnn.corerange_to_cores(kernel.core_ranges):
            for part in words if chip is None else [words[chip]]:
                line, value, least, greatest = part[core.y * columns + core.x][4 * slot : 4 * slot + 4]
                if line:
                    raise ValueError(
                        f"`{name}` on core ({core.x}, {core.y}) loads {value} in line {line}, outside its stated range "
                        f"of {least} to {greatest}; what the launch wrote is wrong"
                    )

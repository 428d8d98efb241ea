"""Stands in for ttnn: as much as an exported module uses. `generic_op` notes what it is given."""

import copy
from collections import defaultdict
from itertools import count
from types import SimpleNamespace
from typing import Any

ADDRESSES = count(4096, 4096)
LAUNCHES: list[Any] = []


class Named:
    """Any other class, enum or constant. It keeps what it is called with."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, name: str) -> "Named":
        if name.startswith("__"):
            raise AttributeError(name)
        return Named(f"{self.name}.{name}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Named) and self.name == other.name

    def __or__(self, other: object) -> "Named":
        return self

    def __call__(self, *values: Any, **fields: Any) -> Any:
        return SimpleNamespace(values=values, **fields)


def __getattr__(name: str) -> Named:
    return Named(name)


class Device:
    def id(self) -> int:
        return 0

    def arch(self) -> Named:
        return Named("WORMHOLE_B0")

    def compute_with_storage_grid_size(self) -> Any:
        return SimpleNamespace(x=8, y=8)

    def dram_grid_size(self) -> Any:
        return SimpleNamespace(x=12)


class OnDevice:
    """A tiled tensor in DRAM."""

    def __init__(self, spec: Any, device: Device) -> None:
        shape, self.dtype, self.layout, *_ = spec.values
        self.shape = shape.values[0]
        self.padded_shape = [*self.shape[:-2], *(-(-side // 32) * 32 for side in self.shape[-2:])]
        self.tile = SimpleNamespace(
            tile_shape=[32, 32], face_shape=[16, 16], transpose_of_faces=False, transpose_within_face=False
        )
        self.spec, self.owner, self.address = spec, device, next(ADDRESSES)

    def device(self) -> Device:
        return self.owner

    def memory_config(self) -> Named:
        return Named("DRAM_MEMORY_CONFIG")

    def buffer_address(self) -> int:
        return self.address


allocate_tensor_on_device = OnDevice


def RuntimeArgs() -> Any:
    return defaultdict(dict)


def TensorAccessorArgs(_: OnDevice) -> Any:
    return SimpleNamespace(get_compile_time_args=lambda: [2, 2048])


def generic_op(_: list[OnDevice], program: Any) -> None:
    LAUNCHES.append(copy.deepcopy(program))

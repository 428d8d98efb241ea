"""Stands in for ttnn: as much as an exported module uses. `generic_op` notes what it is given."""

import copy
from collections import defaultdict
from itertools import count
from types import SimpleNamespace
from typing import Any

ADDRESSES = count(4096, 4096)
LAUNCHES: list[Any] = []
# What any tensor holds when it is read back, and the address of each that was.
READ_BACK: list[list[int]] = []
READ_ADDRESSES: list[int] = []
SEMAPHORES = count(1)
# The mesh that is open.
FABRIC: dict[str, Any] = {}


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

    def worker_core_from_logical_core(self, core: Any) -> Any:
        return SimpleNamespace(x=18 + core.values[0], y=18 + core.values[1])

    @property
    def shape(self) -> Any:
        return FABRIC["shape"]

    def get_fabric_node_id(self, chip: Any) -> Any:
        return chip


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

    def cpu(self) -> Any:
        READ_ADDRESSES.append(self.address)
        return SimpleNamespace(to_list=lambda: READ_BACK)


allocate_tensor_on_device = OnDevice


def get_device_tensors(tensor: Any) -> list[Any]:
    return [tensor]


def MemoryConfig(memory_layout: Any, buffer_type: Any, shard_spec: Any) -> Any:
    return SimpleNamespace(memory_layout=memory_layout, buffer_type=buffer_type, shard_spec=shard_spec)


def RuntimeArgs() -> Any:
    return defaultdict(dict)


def TensorAccessorArgs(_: OnDevice) -> Any:
    return SimpleNamespace(get_compile_time_args=lambda: [2, 2048])


def generic_op(_: list[OnDevice], program: Any) -> None:
    LAUNCHES.append(copy.deepcopy(program))


def set_fabric_config(config: Named, router_config: Any) -> None:
    FABRIC.update(config=Named(config.name.split(".")[-1]), payload=router_config.max_packet_payload_size_bytes)


def open_mesh_device(shape: Any) -> Device:
    FABRIC.update(shape=shape.values, planes=2)
    return Device()


def get_fabric_config() -> Any:
    return FABRIC["config"]


def get_tt_fabric_max_payload_size_bytes() -> Any:
    return FABRIC["payload"]


def setup_fabric_connection(_here: Any, there: Any, plane: int, *_: Any) -> list[int]:
    return [10 * there[1] + plane, 0, 1]


def create_global_semaphore(*_: Any) -> int:
    return next(SEMAPHORES)


def corerange_to_cores(cores: Any) -> list[Any]:
    corners = [[corner.values for corner in rectangle.values] for rectangle in cores.values[0]]
    return [SimpleNamespace(x=x, y=y) for (a, b), (c, d) in corners for y in range(b, d + 1) for x in range(a, c + 1)]


def MeshCoordinate(*values: Any) -> Any:
    return values


MeshCoordinateRange, MeshProgramDescriptor, get_global_semaphore_address = MeshCoordinate, dict, int
_ttnn = SimpleNamespace(fabric=SimpleNamespace(get_forwarding_link_indices=lambda *_: range(FABRIC["planes"])))

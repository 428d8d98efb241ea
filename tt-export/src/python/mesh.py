from collections.abc import Callable as _Callable  # noqa: I001
from typing import Any, NamedTuple as _NamedTuple

import ttnn as _ttnn  # type: ignore[import-not-found, unused-ignore]

# Metalium's numbers for the directions.
_EAST, _SOUTH = 0, 3


class _Mesh(_NamedTuple):
    """The chips and the fabric that the program was verified for."""

    rows: int
    columns: int
    fabric: str
    payload: int

    def open(self) -> Any:
        """Starts the fabric, and opens the chips. `ttnn.close_mesh_device` closes them."""
        routers = _ttnn.FabricRouterConfig()
        routers.max_packet_payload_size_bytes = self.payload
        _ttnn.set_fabric_config(getattr(_ttnn.FabricConfig, self.fabric), router_config=routers)
        return _ttnn.open_mesh_device(_ttnn.MeshShape(self.rows, self.columns))

    def check(self, device: Any) -> None:
        fix = "open it with `MESH.open()`"
        if list(device.shape) != [self.rows, self.columns]:
            raise ValueError(
                f"the program needs {self.rows}x{self.columns} chips, and the mesh is {device.shape}; {fix}"
            )
        if (found := _ttnn.get_fabric_config().name) != self.fabric:
            raise ValueError(f"the program needs {self.fabric}, and the fabric is {found}; {fix}")
        if (payload := _ttnn.get_tt_fabric_max_payload_size_bytes()) < self.payload:
            raise ValueError(f"the program needs packets of {self.payload} bytes, and they hold {payload}; {fix}")
        if self.fabric == "FABRIC_2D":
            for other, wanted in [((0, 1), _EAST), ((1, 0), _SOUTH)]:
                if (
                    _ttnn._ttnn.fabric.get_eth_forwarding_direction(_node(device, (0, 0)), _node(device, other))
                    != wanted
                ):
                    raise ValueError("the mesh lies turned on the fabric; export it with its rows and columns swapped")


class _Chip(_NamedTuple):
    """One chip's part. `describe` takes the device, the addresses of the global semaphores, and the tensors."""

    place: tuple[int, int]
    describe: _Callable[..., Any]
    specs: list[Any]


def _node(device: Any, chip: tuple[int, int]) -> Any:
    return device.get_fabric_node_id(_ttnn.MeshCoordinate(*chip))


def _planes(device: Any, chip: tuple[int, int], neighbour: tuple[int, int]) -> int:
    return len(_ttnn._ttnn.fabric.get_forwarding_link_indices(_node(device, chip), _node(device, neighbour)))


def _links(
    device: Any, chip: tuple[int, int], neighbours: list[tuple[int, int]], planes: int, semaphore: int
) -> list[int]:
    """For each plane to each neighbour: its router, and the two semaphores that all connections of a kernel share."""
    words = []
    for neighbour in neighbours:
        if (found := _planes(device, chip, neighbour)) < planes:
            raise ValueError(
                f"the program needs {planes} routing planes, and chip {chip} has {found} to {neighbour}; "
                "export it again for a topology `with_links` or `with_reserved_planes`"
            )
        ends = _node(device, chip), _node(device, neighbour)
        for plane in range(planes):
            router, *_ = _ttnn.setup_fabric_connection(*ends, plane, _ttnn.ProgramDescriptor(), _ttnn.CoreCoord(0, 0))
            words += [router, semaphore, semaphore + 1]
    return words


def _prepare(
    device: Any, semaphores: int, parts: list[tuple[_Chip, list[Any]]]
) -> tuple[list[Any], _Callable[[], None]]:
    """Each chip's program on its tensors, with so many new global semaphores, and a function that launches them all."""
    grid = device.compute_with_storage_grid_size()
    cores = _ttnn.CoreRangeSet([_ttnn.CoreRange(_ttnn.CoreCoord(0, 0), _ttnn.CoreCoord(grid.x - 1, grid.y - 1))])
    shared = [_ttnn.create_global_semaphore(device, cores, 0) for _ in range(semaphores)]
    addresses = [_ttnn.get_global_semaphore_address(semaphore) for semaphore in shared]
    programs = [chip.describe(device, addresses, *tensors) for chip, tensors in parts]

    def launch() -> None:
        together = _ttnn.MeshProgramDescriptor()
        for number, (chip, _) in enumerate(parts):
            place = _ttnn.MeshCoordinate(*chip.place)
            together[_ttnn.MeshCoordinateRange(place, place)] = programs[number]
        if shared:
            # No chip may start, and so increment a semaphore, before every chip has zeroed it.
            _ttnn.synchronize_device(device)
        # `generic_op` wants an input and an output.
        given = [tensor for _, tensors in parts for tensor in tensors] or [
            _ttnn.allocate_tensor_on_device(_ttnn.Shape([32, 32]), _ttnn.bfloat16, _ttnn.TILE_LAYOUT, device)
        ]
        _ttnn.generic_op([*given, given[-1]], together)

    return programs, launch

"""Holds a TT-Metalium device open for a Rust host: worker.py FOLDER [SIMULATOR_LIBRARY INSTALLATION]

Requests come on standard input, and replies go to standard output. A message is two little-endian u64 lengths, a JSON
head and raw bytes. The first reply describes the device. The worker ends when its input does.

If FOLDER has a `mesh.json`, the device is that mesh of chips. One with 0 columns is a line of all that there are.
"""

import ctypes
import functools
import importlib
import importlib.util
import inspect
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

LENGTHS = struct.Struct("<QQ")
SET_PARENT_DEATH_SIGNAL = 1
# By PCI device id: the description of the chip that the simulator's library needs beside it.
WORMHOLE = 0x401E
SOC_DESCRIPTORS = {WORMHOLE: "wormhole_b0_80_arch", 0xB140: "blackhole_140_arch"}
# The library can be started only once in a process. This prints the number of its chips, and their id.
READ_CHIPS = """
import ctypes, sys
simulator = ctypes.CDLL(sys.argv[1])
simulator.libttsim_init()
ids = [simulator.libttsim_pci_config_rd32(chip << 3, 0) >> 16 & 0xFFFF for chip in range(32)]
print(ids.count(ids[0]), ids[0])
"""

Head = dict[str, Any]


class Refusal(Exception):
    """Why there is no device, in a word that the host knows."""

    def __init__(self, lacks: str, **details: int) -> None:
        self.reply = {"lacks": lacks, **details}


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """The driver and the simulator print to standard output, so that now goes where standard error does."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def use_simulator(folder: Path, library: Path, installation: Path, wanted_chips: int) -> None:
    command = [sys.executable, "-c", READ_CHIPS, str(library.resolve())]
    probe = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    words = probe.stdout.split()
    descriptor = SOC_DESCRIPTORS.get(int(words[-1])) if probe.returncode == 0 else None
    if descriptor is None:
        raise Refusal("library")
    chips = int(words[-2])
    if wanted_chips > chips:
        raise Refusal("chips", wanted=wanted_chips, found=chips)
    if int(words[-1]) == WORMHOLE and chips > 1:
        # Only the chips that the host reaches directly can be opened. With the firmware for the others, traffic hangs.
        shutil.copy(folder / f"wormhole{2 if wanted_chips in (1, 2) else 4}.yaml", folder / "cluster_descriptor.yaml")
        os.environ["TTSIM_ETH_FW_ROUTING"] = "0"
    shutil.copy(library, folder / "libttsim.so")
    shutil.copy(installation / f"ttnn/tt_metal/soc_descriptors/{descriptor}.yaml", folder / "soc_descriptor.yaml")
    for name in ("TT_METAL_HOME", "TT_METAL_RUNTIME_ROOT", "TT_METAL_MOCK_CLUSTER_DESC_PATH"):
        os.environ.pop(name, None)
    # With these, the simulator's chips would talk over sockets.
    for name in ("TT_METAL_SIMULATOR_SERVE_OVER_SOCKETS", "TT_SIM_ETH_IPC_DIR"):
        os.environ.pop(name, None)
    os.environ.setdefault("TT_METAL_CACHE", str(installation / "jit"))
    os.environ.update(
        KERNEL_CXX=str(folder / "cxx"),
        OLD_SFPI=str(installation / "old-sfpi"),
        TT_METAL_SIMULATOR=str(folder / "libttsim.so"),
        TT_METAL_SLOW_DISPATCH_MODE="1",
        TT_METAL_DISABLE_SFPLOADMACRO="1",
        TT_METAL_SHM_TRACKING_DISABLED="1",
        TT_METAL_FABRIC_ROUTER_SYNC_TIMEOUT_MS="60000",
    )


class Worker:
    def __init__(self, folder: Path, is_simulated: bool) -> None:
        # Metalium's inspector and MPI would each listen on a port.
        os.environ.update(TT_METAL_INSPECTOR="0", TT_METAL_INSPECTOR_RPC="0", OMPI_MCA_btl="self")
        for name, value in [("TT_METAL_LOGS_PATH", folder), ("TT_LOGGER_LEVEL", "error"), ("LOGURU_LEVEL", "ERROR")]:
            os.environ.setdefault(name, str(value))
        if importlib.util.find_spec("ttnn") is None:
            raise Refusal("ttnn")
        self.ttnn: Any = importlib.import_module("ttnn")
        if not is_simulated and self.ttnn.get_num_pcie_devices() == 0:
            raise Refusal("card")
        self.script: Any = importlib.import_module("run")
        self.device = self.open()
        self.tensors: dict[int, Any] = {}

    def open(self) -> Any:
        return self.ttnn.open_device(device_id=0)

    def describe(self) -> Head:
        grid = self.device.compute_with_storage_grid_size()
        banks = self.device.dram_grid_size().x
        return {"arch": self.device.arch().name, "columns": grid.x, "rows": grid.y, "banks": banks}

    def launch(self, head: Head, data: memoryview) -> bytes:
        module = load(head["module"], tuple(head["files"].items()))
        arguments: dict[str, Any] = {}
        for tensor in head["tensors"]:
            key, spec, size = tensor["key"], module.TENSORS[tensor["names"][0]], tensor["upload"]
            if size is not None:
                self.tensors.pop(key, None)
                self.tensors[key] = self.script.upload(bytes(data[:size]), spec, self.device)
                data = data[size:]
            elif key not in self.tensors:
                self.tensors[key] = self.ttnn.allocate_tensor_on_device(spec.for_ttnn(), self.device)
            arguments.update(dict.fromkeys(tensor["names"], self.tensors[key]))
        for name, members in head["lists"].items():
            arguments[name] = [arguments.pop(member) for member in members]
        function = getattr(module, head["function"])
        function(**arguments, **({"device": self.device} if "device" in inspect.signature(function).parameters else {}))
        self.ttnn.synchronize_device(self.device)
        return b""

    def read(self, head: Head, _: memoryview) -> bytes:
        host = self.tensors[head["key"]].cpu()
        return bytes(self.script.host_bytes(host).reshape(-1)[: head["len"]])

    def serve(self, head: Head, data: memoryview) -> tuple[Head, bytes]:
        try:
            for key in head["free"]:
                self.tensors.pop(key, None)
            return {}, {"launch": self.launch, "read": self.read}[head["request"]](head, data)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            return {"error": str(error).split("backtrace:")[0].strip()}, b""

    def close(self) -> None:
        self.tensors.clear()
        self.ttnn.close_device(self.device)


@dataclass
class Footprint:
    """A tensor of ttnn, which has one address on all chips. It holds those of the chips that have one in the model."""

    tensor: Any


class MeshWorker(Worker):
    """The host's tensors are each on one chip, and ttnn's are on all.

    So tensors of several chips share one of ttnn's if the model has them at one address, with the same pages. That is
    true of any that a packet writes.
    """

    def __init__(self, folder: Path, is_simulated: bool, mesh: Head) -> None:
        self.mesh = mesh
        self.footprints: weakref.WeakValueDictionary[str, Footprint] = weakref.WeakValueDictionary()
        super().__init__(folder, is_simulated)

    def open(self) -> Any:
        self.helpers: Any = importlib.import_module("mesh")
        found = self.ttnn.get_num_devices()
        mesh = self.helpers._Mesh(**self.mesh | {"columns": self.mesh["columns"] or max(found, 2)})
        if mesh.rows * mesh.columns > found:
            raise Refusal("chips", wanted=mesh.rows * mesh.columns, found=found)
        device = mesh.open()
        mesh.check(device)
        return device

    def describe(self) -> Head:
        chips = self.script.chips(self.device)
        pairs = [((row, column), other) for row, column in chips for other in [(row, column + 1), (row + 1, column)]]
        planes = min(self.helpers._planes(self.device, *pair) for pair in pairs if pair[1] in chips)
        return super().describe() | {"chips": len(chips), "planes": planes}

    def on_host(self, key: int) -> tuple[Any, Any, Any]:
        """One chip's part of a tensor: on the device, on the host, and as the host's bytes."""
        number, footprint = self.tensors[key]
        part = self.ttnn.get_device_tensors(footprint.tensor)[number]
        host = part.cpu()
        return part, host, self.script.host_bytes(host, self.script.chips(self.device)[number])

    def launch(self, head: Head, data: memoryview) -> bytes:
        module = load(head["module"], tuple(head["files"].items()))
        parts = []
        for described, chip in zip(module._CHIPS, head["chips"]):
            for spec, tensor in zip(described.specs, chip["tensors"]):
                key, size = tensor["key"], tensor["upload"]
                if key not in self.tensors:
                    self.tensors[key] = chip["chip"], self.footprint(tensor["footprint"], spec)
                if size is not None:
                    # ttnn has no other way to make a host tensor for one chip than to read it.
                    part, host, view = self.on_host(key)
                    self.script.overwrite(view, bytes(data[:size]), spec)
                    self.ttnn.copy_host_to_device_tensor(host, part)
                    data = data[size:]
            parts.append((described, [self.tensors[tensor["key"]][1].tensor for tensor in chip["tensors"]]))
        _, launch = module._prepare(self.device, module._GLOBAL_SEMAPHORES, parts)
        launch()
        self.ttnn.synchronize_device(self.device)
        return b""

    def footprint(self, name: str, spec: Any) -> Footprint:
        if (found := self.footprints.get(name)) is None:
            found = self.footprints[name] = Footprint(self.ttnn.allocate_tensor_on_device(spec.for_ttnn(), self.device))
        return found

    def read(self, head: Head, _: memoryview) -> bytes:
        _part, _host, view = self.on_host(head["key"])
        return bytes(view.reshape(-1)[: head["len"]])


@functools.lru_cache(maxsize=256)
def load(name: str, files: tuple[tuple[str, str], ...]) -> ModuleType:
    """Imports the module of an export."""
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        for path, text in files:
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text, encoding="utf-8")
        spec = importlib.util.spec_from_file_location("exported", Path(folder, name))
        if spec is None or spec.loader is None:
            raise ValueError(f"{name} is not a Python module")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    # The host has checked the tensors. It may see one under another shape or format than ttnn does, with the same pages.
    vars(module)["_checked"] = lambda _name, tensor, *_: tensor
    return module


def send(replies: BinaryIO, head: Head, data: bytes = b"") -> None:
    text = json.dumps(head).encode()
    replies.writelines([LENGTHS.pack(len(text), len(data)), text, data])
    replies.flush()


def main() -> int:
    # A worker that is stuck in a launch would not notice that its input has ended.
    ctypes.CDLL(None).prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    requests, replies = take_pipes()
    folder, *simulator = map(Path, sys.argv[1:])
    mesh = json.loads(path.read_text()) if (path := folder / "mesh.json").is_file() else None
    try:
        if simulator:
            use_simulator(folder, simulator[0], simulator[1], mesh["rows"] * mesh["columns"] if mesh else 1)
        worker = MeshWorker(folder, bool(simulator), mesh) if mesh else Worker(folder, bool(simulator))
    except Refusal as refusal:
        send(replies, refusal.reply)
        return 1
    send(replies, worker.describe())
    while lengths := requests.read(LENGTHS.size):
        head, data = (requests.read(length) for length in LENGTHS.unpack(lengths))
        send(replies, *worker.serve(json.loads(head), memoryview(data)))
    worker.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())

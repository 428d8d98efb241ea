"""Holds a TT-Metalium device open for a Rust host: worker.py FOLDER [SIMULATOR_LIBRARY INSTALLATION]

Requests come on standard input, and replies go to standard output. A message is two little-endian u64 lengths, a JSON
head and raw bytes. The first reply describes the device. The worker ends when its input does.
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
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

LENGTHS = struct.Struct("<QQ")
SET_PARENT_DEATH_SIGNAL = 1
# By PCI device id: the description of the chip that the simulator's library needs beside it.
SOC_DESCRIPTORS = {0x401E: "wormhole_b0_80_arch", 0xB140: "blackhole_140_arch"}
# The library can be started only once in a process.
READ_DEVICE_ID = """
import ctypes, sys
simulator = ctypes.CDLL(sys.argv[1])
simulator.libttsim_init()
print(simulator.libttsim_pci_config_rd32(0, 0) >> 16 & 0xFFFF)
"""

Head = dict[str, Any]


class Refusal(Exception):
    """Why there is no device, in a word that the host knows."""


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """The driver and the simulator print to standard output, so that now goes where standard error does."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def use_simulator(folder: Path, library: Path, installation: Path) -> None:
    command = [sys.executable, "-c", READ_DEVICE_ID, str(library.resolve())]
    probe = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    words = probe.stdout.split()
    descriptor = SOC_DESCRIPTORS.get(int(words[-1])) if probe.returncode == 0 else None
    if descriptor is None:
        raise Refusal("library")
    shutil.copy(library, folder / "libttsim.so")
    shutil.copy(installation / f"ttnn/tt_metal/soc_descriptors/{descriptor}.yaml", folder / "soc_descriptor.yaml")
    for name in ("TT_METAL_HOME", "TT_METAL_RUNTIME_ROOT"):
        os.environ.pop(name, None)
    os.environ.setdefault("TT_METAL_CACHE", str(installation / "jit"))
    os.environ.update(
        KERNEL_CXX=str(folder / "cxx"),
        OLD_SFPI=str(installation / "old-sfpi"),
        TT_METAL_SIMULATOR=str(folder / "libttsim.so"),
        TT_METAL_SLOW_DISPATCH_MODE="1",
        TT_METAL_DISABLE_SFPLOADMACRO="1",
        TT_METAL_SHM_TRACKING_DISABLED="1",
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
        self.device = self.ttnn.open_device(device_id=0)
        self.tensors: dict[int, Any] = {}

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
                description = (self.ttnn.Shape(spec.shape), spec.dtype, spec.layout, self.device, spec.memory_config)
                self.tensors[key] = self.ttnn.allocate_tensor_on_device(*description)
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
    try:
        if simulator:
            use_simulator(folder, *simulator)
        worker = Worker(folder, bool(simulator))
    except Refusal as refusal:
        send(replies, {"lacks": str(refusal)})
        return 1
    send(replies, worker.describe())
    while lengths := requests.read(LENGTHS.size):
        head, data = (requests.read(length) for length in LENGTHS.unpack(lengths))
        send(replies, *worker.serve(json.loads(head), memoryview(data)))
    worker.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())

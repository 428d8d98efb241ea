#!/usr/bin/env python3
"""Takes the place of Python, and runs the real worker with the stand-in for ttnn. It logs the tiles of each launch."""

import importlib
import runpy
import sys
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

LOG = Path(sys.argv[0]).parent / "log"


def log_tiles(tensors: list[Any], _program: Any) -> None:
    with LOG.open("a") as file:
        print("tiles", *tensors[0].spec.values[-1].values, file=file)


def main() -> None:
    sys.dont_write_bytecode = True
    # Python's one option, `-B`, comes first.
    sys.argv = sys.argv[2:]
    sys.path += [str(Path(sys.argv[0]).parent), str(Path(__file__).resolve().parent.parent / "common")]
    ttnn: Any = importlib.import_module("ttnn_stand_in")
    ttnn.open_device, ttnn.generic_op = lambda **_: ttnn.Device(), log_tiles
    sys.modules.update({"ttnn": ttnn, "numpy": MagicMock(), "numpy.typing": MagicMock()})
    runpy.run_path(sys.argv[0], run_name="__main__")


main()

"""Times the Python of exported functions, up to `ttnn.generic_op`: run CHIP time_calls.py FOLDER...

Each folder holds an export with recorded runs. Every call gets other tensors than the last, and new floats.
"""

import importlib.util
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import ttnn  # type: ignore[import-not-found, unused-ignore]

CALLS = 2000
TENSOR_SETS = 7


def median_microseconds(folder: Path, device: Any) -> float:
    recorded = json.loads((folder / "run.json").read_text())
    spec = importlib.util.spec_from_file_location("exported", folder / recorded["module"])
    if spec is None or spec.loader is None:
        raise ValueError(f"{recorded['module']} is not a Python module")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    run = recorded.get("runs", [{}])[-1]
    specs = module.TENSORS(**run["sizes"]) if run else module.TENSORS
    sets = [
        {name: ttnn.allocate_tensor_on_device(spec.for_ttnn(), device) for name, spec in specs.items()}
        for _ in range(TENSOR_SETS)
    ]
    function = getattr(module, recorded["function"])
    times = []
    for call in range(CALLS):
        scale = 1 - call / CALLS
        keywords = {name: it * scale if isinstance(it, float) else it for name, it in run.get("keywords", {}).items()}
        start = time.perf_counter()
        function(**sets[call % TENSOR_SETS], **keywords)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def main() -> None:
    device = ttnn.open_device(device_id=0)
    ttnn.generic_op = lambda *_: None
    for folder in sys.argv[1:]:
        print(f"{folder}: {median_microseconds(Path(folder), device):.1f} µs")
    ttnn.close_device(device)


if __name__ == "__main__":
    main()

"""Times the Python of exported functions, up to `ttnn.generic_op`: run CHIP time_calls.py FOLDER...

Each folder holds an export with recorded runs. Every call gets other tensors than the last, and new floats. For a
dynamic export, it also times the first call with each recorded shape but one, which is left to fill all other caches.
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


class Reached(Exception):
    """Ends a call where it would launch, with the time."""


def stop(*_: object) -> None:
    raise Reached(time.perf_counter())


def microseconds(function: Any, arguments: dict[str, Any]) -> float:
    start = time.perf_counter()
    try:
        function(**arguments)
    except Reached as reached:
        return float(1e6 * (reached.args[0] - start))
    raise ValueError("the function did not launch")


def allocated(module: Any, run: Any, device: Any) -> dict[str, Any]:
    specs = module.TENSORS(**run["sizes"]) if run else module.TENSORS
    return {name: ttnn.allocate_tensor_on_device(spec.for_ttnn(), device) for name, spec in specs.items()}


def describe_times(folder: Path, device: Any) -> str:
    recorded = json.loads((folder / "run.json").read_text())
    spec = importlib.util.spec_from_file_location("exported", folder / recorded["module"])
    if spec is None or spec.loader is None:
        raise ValueError(f"{recorded['module']} is not a Python module")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function = getattr(module, recorded["function"])
    runs = recorded.get("runs", [{}])
    first_times = [microseconds(function, allocated(module, run, device) | run.get("keywords", {})) for run in runs][1:]

    run = runs[-1]
    sets = [allocated(module, run, device) for _ in range(TENSOR_SETS)]
    times = []
    for call in range(CALLS):
        scale = 1 - call / CALLS
        keywords = {name: it * scale if isinstance(it, float) else it for name, it in run.get("keywords", {}).items()}
        times.append(microseconds(function, sets[call % TENSOR_SETS] | keywords))
    first = f", and {statistics.median(first_times):.1f} µs for a new shape" if first_times else ""
    return f"{statistics.median(times):.1f} µs{first}"


def main() -> None:
    device = ttnn.open_device(device_id=0)
    ttnn.generic_op = stop
    for folder in sys.argv[1:]:
        print(f"{folder}: {describe_times(Path(folder), device)}")
    ttnn.close_device(device)


if __name__ == "__main__":
    main()

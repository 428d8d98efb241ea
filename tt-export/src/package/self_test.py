"""Repeats the first recorded calls on a device, and fails unless each output has the model's bits: python -m NAME.test"""

import importlib
import sys
from typing import Any

import numpy as np
import ttnn  # type: ignore[import-not-found, unused-ignore]


def count_failures(device: Any) -> int:
    package, programs, run = (importlib.import_module(f"{__package__}{it}") for it in ["", ".programs", ".run"])
    data = package.read_safetensors(package.FOLDER / "test.safetensors")
    model = package.load(device)
    failures = 0
    for number, test in enumerate(package.PLAN["tests"]):
        inputs = {
            name: run.upload(data[f"{number} input {at}"].tobytes(), programs.SPECS[spec], device)
            for at, (name, spec) in enumerate(test["inputs"])
        }
        outputs = model(**inputs, **test["values"])
        for at, (fields, spec) in enumerate(test["outputs"]):
            host = (outputs[at] if isinstance(outputs, tuple) else outputs).cpu()
            expected = data[f"{number} output {at}"].tobytes()
            agrees, line = run.compare(run.host_bytes(host).tobytes(), expected, fields, programs.SPECS[spec])
            print(f"{'ok' if agrees else 'FAILED'} call {number}, {line}", flush=True)
            failures += not agrees
    return failures


def main() -> int:
    device = ttnn.open_device(device_id=0)
    try:
        with np.errstate(all="ignore"):
            return 1 if count_failures(device) else 0
    finally:
        ttnn.close_device(device)


if __name__ == "__main__":
    sys.exit(main())

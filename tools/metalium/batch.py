"""Runs many exports on a simulated chip, and ends with `N of M programs agree`.

They share a few processes, since starting one takes as long as a small program. The simulator ends its process when a
kernel does something undefined, and so does the time limit; that program then counts as failed, and a new process takes
the rest. Compiled kernels are kept by their text, so a second run of the same programs compiles nothing.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
# ttnn keeps every program that a process has run.
PER_PROCESS = 100
# For opening the device, which the first time compiles the firmware.
START_SECONDS = 600


def report(line: str, complaints: list[str]) -> None:
    print(line + "".join(complaints[:5]), end="", flush=True)


def run_some(chip: str, seconds: int, folders: list[str]) -> list[bool]:
    """Whether each of the first folders agrees with the model. At least one is decided."""
    results: list[bool] = []
    complaints: list[str] = []
    command = [str(HERE / "run"), chip, str(HERE / "limited.py"), str(seconds), *folders]
    environment = os.environ | {"METALIUM_TIMEOUT": str(START_SECONDS + seconds * len(folders))}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        for line in process.stdout or []:
            if line.startswith(("ok ", "FAILED ")):
                results.append(line.startswith("ok "))
                report(line, [] if results[-1] else complaints)
                complaints.clear()
            elif "error" in line.lower() or line.startswith(("run:", "setup:", "Timeout")):
                complaints.append(f"  {line.strip()[:300]}\n")
    if len(results) < len(folders):
        report(f"FAILED {folders[len(results)]}: the process ended with status {process.returncode}\n", complaints)
        results.append(False)
    return results


def run_all(chip: str, seconds: int, folders: list[str]) -> list[bool]:
    results: list[bool] = []
    while len(results) < len(folders):
        results += run_some(chip, seconds, folders[len(results) :][:PER_PROCESS])
    return results


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chip", choices=["wormhole", "blackhole", "wormhole-x2", "wormhole-x4", "blackhole-x2"])
    parser.add_argument("folders", nargs="+", metavar="folder")
    parser.add_argument("--jobs", type=positive, default=2, help="processes at a time (default: 2)")
    parser.add_argument("--seconds", type=positive, default=300, help="the time limit of one program (default: 300)")
    options = parser.parse_args()
    shares = [options.folders[first :: options.jobs] for first in range(options.jobs)]
    with ThreadPoolExecutor(options.jobs) as pool:
        finished = pool.map(lambda share: run_all(options.chip, options.seconds, share), shares)
        results = [result for share in finished for result in share]
    print(f"{sum(results)} of {len(results)} programs agree on {options.chip}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

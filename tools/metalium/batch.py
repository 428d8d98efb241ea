"""Runs many exports on a simulated chip, and ends with `N of M programs agree`.

usage: batch.py wormhole|blackhole FOLDER...

They share one process, since starting one takes longer than most programs. The simulator ends its process when a
kernel does something undefined; that program then counts as failed, and a new process takes the rest.
"""

import subprocess
import sys
from pathlib import Path

RUN = Path(__file__).resolve().parent / "run"
# Few enough that the time limit of `run` is not reached.
PER_PROCESS = 20


def run_some(chip: str, folders: list[str]) -> list[bool]:
    """Whether each of the first folders agrees with the model. At least one is decided."""
    results: list[bool] = []
    complaints: list[str] = []
    command = [str(RUN), chip, str(Path(folders[0]) / "run.py"), *folders]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or []:
            if line.startswith(("ok ", "FAILED ")):
                results.append(line.startswith("ok "))
                print(line, *([] if results[-1] else complaints[:5]), sep="", end="", flush=True)
                complaints.clear()
            elif "error" in line.lower() or line.startswith(("run:", "setup:")):
                complaints.append(f"  {line.strip()[:300]}\n")
    if len(results) < len(folders):
        print(f"FAILED {folders[len(results)]}: the process ended with status {process.returncode}")
        print(*complaints[:5], sep="", end="", flush=True)
        results.append(False)
    return results


def main() -> int:
    if len(sys.argv) < 3:
        print(__doc__, file=sys.stderr)
        return 2
    chip, *folders = sys.argv[1:]
    results: list[bool] = []
    while len(results) < len(folders):
        results += run_some(chip, folders[len(results) :][:PER_PROCESS])
    print(f"{sum(results)} of {len(results)} programs agree on {chip}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

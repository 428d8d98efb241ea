"""Runs exports as their `run.py` does, and ends the process if one takes too long: a simulated deadlock never returns.

usage: limited.py SECONDS FOLDER...
"""

import faulthandler
import importlib
import sys
from typing import Any


def main() -> int:
    seconds = float(sys.argv.pop(1))
    sys.path.insert(0, sys.argv[1])
    script: Any = importlib.import_module("run")
    run = script.run

    def limited(*arguments: object) -> object:
        faulthandler.dump_traceback_later(seconds, exit=True)
        return run(*arguments)

    script.run = limited
    return int(script.main())


if __name__ == "__main__":
    sys.exit(main())

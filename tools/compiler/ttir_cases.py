#!/usr/bin/env python3
"""Runs tt-mlir's own TTIR modules through the compiler, and compares the results with NumPy's.

Every function of a module with at most 64 MB of arguments is run. Those of the other modules are compiled, which
verifies each launch. A module passes if all its functions do. `refused` is an error with a code, `slow` is past the
time limit, `loose` is a function whose results are too noisy to judge, and anything else is `wrong`.
"""

import argparse
import collections
import json
import re
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import ttir_evaluate
import ttir_inputs
import ttir_numpy
import ttir_text
from ttir_text import Array, Function

MAX_RUN_BYTES = 64 * 10**6
VERDICTS = ["wrong", "refused", "slow", "loose", "verified", "agrees"]
COPIES = {*ttir_numpy.MOVEMENT, "embedding", "gather", "sort", "split_query_key_value_and_split_heads", "empty"}
COPIES |= {"fill_cache", "update_cache", "paged_fill_cache", "paged_update_cache", "arange"}


def base_tolerance(function: Function) -> float:
    """The error of one operation, as a share of an element's size plus the typical size."""
    names = {op.name for op in function.body}
    elements = {ty.element for op in function.body for ty in op.types}
    if names <= COPIES:
        return 0
    if "bf16" in elements:
        return 2**-7
    return 2**-16 if names <= {*COPIES, *ttir_numpy.ELEMENTWISE} and "f16" not in elements else 2**-9


def typical(values: Array) -> float:
    """The root mean square, unless a few outliers make that up."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(min(np.sqrt(np.mean(sizes**2)), 3 * np.median(sizes))) if sizes.size else 0


def compare(got: Array, exact: Array, rounded: Array, base: float) -> tuple[str, str]:
    """`rounded` shows how far rounding alone moves the result. The compiler may round at other places."""
    if got.shape != exact.shape:
        return "wrong", f"the shape is {got.shape}, and not {exact.shape}"
    atol = rtol = 0.0
    if exact.dtype.kind == "f":
        if exact.size and np.isnan(exact).mean() > 0.5:
            return "loose", "most elements are NaN"
        rtol = base
        atol = base * typical(exact) + 6 * typical(rounded - exact)
        if atol > typical(exact) / 4:
            return "loose", f"rounding moves elements of size {typical(exact):.3g} by up to {atol:.3g}"

    def differs(values: Array, reference: Array) -> Array:
        return ~np.isclose(values.astype(np.float64), reference, rtol, atol, equal_nan=True)

    # Rounding can decide a comparison, and so move a few elements far. The compiler's may move as many others.
    allowed = 2 * int(differs(rounded, exact).sum())
    bad = np.flatnonzero(differs(got, exact) & differs(got, rounded))
    if len(bad) > allowed:
        return (
            "wrong",
            f"{len(bad)} of {got.size} differ: element {bad[0]} is {got.flat[bad[0]]}, not {exact.flat[bad[0]]}",
        )
    return ("loose", f"rounding changes {allowed // 2} elements") if allowed > got.size / 2 else ("agrees", "")


def call(options: argparse.Namespace, arguments: list[str]) -> tuple[str, str] | None:
    """The verdict, if `ttc` fails."""
    with subprocess.Popen(
        [options.ttc, *arguments, *options.option], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (options.seconds, options.seconds + 1))
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
        message = " ".join(process.communicate()[1].split())[:300]
    if process.returncode == -signal.SIGXCPU:
        return "slow", f"over {options.seconds} s"
    if process.returncode:
        return "refused" if process.returncode == 1 and re.search(r"TT\d{4}", message) else "wrong", message
    return None


def inputs_and_results(function: Function) -> tuple[dict[str, Array], list[Array]]:
    shrink = 1
    while True:
        inputs = ttir_inputs.make(function, shrink)
        try:
            return inputs, ttir_evaluate.evaluate(function, inputs, as_chip=False)
        except IndexError:
            shrink *= 4
            if shrink > 2**32:
                raise


def run(options: argparse.Namespace, model: list[str], function: Function) -> tuple[str, str]:
    inputs, exact = inputs_and_results(function)
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["run", *model, "--out", f"{folder}/out"]
        for name, array in inputs.items():
            np.save(f"{folder}/{name[1:]}.npy", array)
            arguments += ["--input", f"{name[1:]}={folder}/{name[1:]}.npy"]
        if failure := call(options, arguments):
            return failure
        got = [np.load(f"{folder}/out/{index}.npy") for index in range(len(exact))]
    rounded = ttir_evaluate.evaluate(function, inputs, as_chip=True)
    verdicts = [("agrees", "")]
    for index, results in enumerate(zip(got, exact, rounded, strict=True)):
        verdict, reason = compare(*results, base_tolerance(function))
        verdicts.append((verdict, reason and f"result {index}: {reason}"))
    return min(verdicts, key=lambda verdict: VERDICTS.index(verdict[0]))


def argument_bytes(functions: dict[str, Function]) -> int:
    return max(sum(ty.bytes for ty in function.arguments.values()) for function in functions.values())


def judge(options: argparse.Namespace, path: str, functions: dict[str, Function], passed: dict[str, str]) -> str:
    runs = argument_bytes(functions) <= MAX_RUN_BYTES and not options.compile_only
    verdicts = []
    for name in functions:
        key = f"{path} @{name}"
        verdict = passed.get(key)
        if verdict is None or runs and verdict != "agrees":
            model = [str(options.folder / path), "--function", name]
            start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            if runs:
                verdict, reason = run(options, model, ttir_text.inlined(functions, name))
            else:
                verdict, reason = call(options, ["compile", *model]) or ("verified", "")
            seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start
            print(f"{verdict} {seconds:.1f}s {key} {reason}", flush=True)
            if verdict in ("agrees", "verified"):
                passed[key] = verdict
        verdicts.append(verdict)
    return min(verdicts, key=VERDICTS.index)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a copy of tt-mlir, at the commit that the list names")
    parser.add_argument("list", type=Path, help="ttir-cases.txt")
    parser.add_argument("ttc")
    parser.add_argument("--only", default="", help="a regular expression for the paths")
    parser.add_argument("--seconds", type=int, default=600, help="the CPU time for each function")
    parser.add_argument("--compile-only", action="store_true", help="run nothing")
    parser.add_argument("--option", action="append", default=[], help="one more argument for ttc")
    parser.add_argument("--passed", type=Path, help="a file of the functions that have passed, which are then skipped")
    options = parser.parse_args()

    paths = [line for line in options.list.read_text().splitlines() if line and not line.startswith("#")]
    modules = {
        path: ttir_text.parse((options.folder / path).read_text()) for path in paths if re.search(options.only, path)
    }
    passed = json.loads(options.passed.read_text()) if options.passed and options.passed.exists() else {}
    count: collections.Counter[str] = collections.Counter()
    np.seterr(all="ignore")
    for path in sorted(modules, key=lambda path: argument_bytes(modules[path])):
        count[judge(options, path, modules[path], passed)] += 1
        if options.passed:
            options.passed.write_text(json.dumps(passed, indent=0))
    print(f"{len(modules)} modules:", ", ".join(f"{count[verdict]} {verdict}" for verdict in reversed(VERDICTS)))
    sys.exit(count["wrong"] > 0 or count["agrees"] + count["verified"] < 0.85 * len(modules))


if __name__ == "__main__":
    main()

"""Parses, verifies and translates TTKernel modules with tt-lang's bindings. `check` runs it in the right Python."""

import argparse
import importlib
import multiprocessing
import sys
from pathlib import Path

# The bindings are native and have no type stubs.
ir, passes, passmanager = (importlib.import_module(f"ttl.{name}") for name in ("ir", "passes", "passmanager"))

OMISSION = "is not in the TTKernel module"


def translate(text: str) -> dict[str, str]:
    """The C++ of each kernel of a module, by name."""
    with ir.Context():
        module = ir.Module.parse(text)
        module.operation.verify()
        names = [function.attributes["sym_name"].value for function in module.body.operations]
        passmanager.PassManager.parse("builtin.module(convert-ttkernel-to-emitc)").run(module.operation)
        return {name: passes.ttkernel_to_cpp_by_name(module, name) for name in names}


def check(path: Path, out: Path | None, partial: bool) -> None:
    """Exits with a message unless the module is sound. Writes its kernels to `out`."""
    try:
        text = path.read_text(encoding="utf-8")
        kernels = translate(text)
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
            for name, source in kernels.items():
                (out / f"{Path(name).name}.cpp").write_text(source, encoding="utf-8")
    except (ir.MLIRError, OSError, RuntimeError, ValueError) as error:
        sys.exit(str(error))
    remarks = (line.strip() for line in text.splitlines())
    omissions = [remark[3:] for remark in remarks if remark.startswith("// ") and OMISSION in remark]
    if omissions and not partial:
        sys.exit("\n".join(omissions))
    print(f"ok      {path}: {', '.join(kernels)}", *omissions, sep="\n        ", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="check", description="Checks every *.mlir under the folders.")
    parser.add_argument("--cpp", type=Path, metavar="OUT", help="write the C++ to OUT/MODULE/KERNEL.cpp")
    parser.add_argument("--partial", action="store_true", help="accept a module that leaves out a kernel")
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    arguments = parser.parse_args()
    modules: list[tuple[Path, Path]] = []
    for folder in arguments.folders:
        found = sorted(folder.rglob("*.mlir"))
        if not found:
            parser.error(f"no *.mlir under {folder}")
        modules += [(path, path.relative_to(folder).with_suffix("")) for path in found]
    if arguments.cpp and len({name for _, name in modules}) < len(modules):
        parser.error("two of the folders hold a module of the same name; give --cpp a folder that holds both")
    failures = 0
    for path, name in modules:
        out = arguments.cpp / name if arguments.cpp else None
        # The lowering aborts on some input, and that must not hide the other modules.
        child = multiprocessing.get_context("fork").Process(target=check, args=(path, out, arguments.partial))
        child.start()
        child.join()
        if child.exitcode != 0:
            failures += 1
            print(f"FAILED  {path}", flush=True)
    print(f"{len(modules) - failures} of {len(modules)} modules parse, verify and translate")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

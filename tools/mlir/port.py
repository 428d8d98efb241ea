"""Puts tt-mlir's C++ in the place of an export's own, so that its run.py holds that to the model: port.py EXPORTS CPP

CPP is what `check --cpp CPP EXPORTS` wrote. It is for TT-Metalium 0.69, so calls get the names that they have in 0.81.
The launcher takes each kernel's arguments from the module's attributes alone. EXPORTS is changed in place.
"""

import argparse
import json
import re
from pathlib import Path

RENAMED = {
    r'#include "experimental/circular_buffer.h"': '#include "api/dataflow/circular_buffer.h"',
    r'#include "tools/profiler/kernel_profiler.hpp"': "",
    r"experimental::CircularBuffer": "CircularBuffer",
    r"#define REDUCE_(OP|DIM) .*": "",
    r"transpose_wh\.h": "transpose.h",
    r"transpose_wh_(init|tile)(_short)?\(": r"transpose_\1(",
    r"\bcopy_tile_init\(": "copy_init(",
    r"\b(add|sub|mul)_tiles_init\(": r"\1_init(",
    r"\b(add|sub|mul)(?:_tiles)?(_bcast_\w+_init)_short\(": r"\1\2(",
    r"binary_dest_reuse_tiles(_init)?<(?:\w+::)?ELW(\w+), ": r"\2_reuse_dest\1<",
    r"_reuse_dest<": "_reuse_dest_tiles<",
    r"\bADD_reuse": "add_reuse",
    r"\bSUB_reuse": "sub_reuse",
    r"\bMUL_reuse": "mul_reuse",
    r"\bmm(_block)?_init_short\(": r"matmul\1_init(",
    r"(reduce_(?:init|tile)<[^>]*), false>": r"\1>",
    r"reconfig_data_format\((.*), (.*)\);\s*(reduce_\w+<.*)\s*reconfig_data_format\(\2, \1\);": r"\3",
    r"llk_pack_reduce_mask_config<false, (\S+)>\(": r"_llk_pack_reduce_mask_config_<\1, PackMode::Default>(FACE_R_DIM",
    r"pack_relu_config\((\w+)\)": r"pack_relu_config(\1 ? ReluConfig::zero() : ReluConfig::none())",
    r"_llk_math_eltwise_unary_sfpu_(start|done)_(<DST_SYNC_MODE>)?": r"_llk_math_eltwise_sfpu_\1_",
    r"noc_async_(read|write)_tile\(": r"noc_async_\1_page(",
    # tt-mlir brings its own code for these, on internals that 0.81 no longer has.
    r"(?s)#ifndef \w+_EXPERIMENTAL_PACK_UNTILIZE.*?#endif // TTMLIR\w+": '#include "ttk/compute.hpp"',
    r"experimental::pack_untilize_block(<.*>)\((.*), (get_comp.*\)), \w+, \w+\)": r"ttk::untilize\1(\2, 0, \3, 0)",
    r"DPRINT << arg;": 'DPRINT("{}", arg);',
}

LAUNCHER = """

_own_checked, _own_kernel, _given = _checked, _kernel, {}


def _checked(name, *others):
    return _given.setdefault([other for other in TENSORS if other not in _REPEATED].index(name), _own_checked(name, *others))


def _reporting(launch, *_):
    launch()


def _kernel(source, cores, config, **own):
    file = next(file for file, text in _SOURCES.items() if text is source)
    if file not in _SPECS:
        return _own_kernel(source, cores, config, **own)
    spec = _SPECS[file]
    accessed = [_given[index] for kind, index in spec["rt_args"] if kind == "buffer_address"]
    constants = [spec["constants"][index] if kind == "named_argument" else index for kind, index in spec["ct_args"]]
    per_core = {
        tuple(core): [spec["per_core"][index][at] for kind, index in spec["rt_args"] if kind == "named_argument"]
        + [tensor.buffer_address() for tensor in accessed]
        for at, core in enumerate(spec["cores"])
    }
    return _own_kernel(source, cores, config, constants=constants, tensors=accessed, per_core=per_core)


"""


def specification(attributes: str) -> dict[str, object]:
    """What a function's attributes say about its arguments."""
    tables = re.findall(r"^ +tt_kernel\.(\w+) = (\[.*\])", attributes, re.MULTILINE)
    found: dict[str, object] = {name: json.loads(table) for name, table in tables}
    run_time, _, compile_time = attributes.partition("ct_args = [\n")
    for name, text in ("rt_args", run_time), ("ct_args", compile_time):
        entries = re.findall(r"^ +<arg_type = (\w+), operand_index = (\d+)", text, re.MULTILINE)
        found[name] = [(kind, int(index)) for kind, index in entries]
    return found


def port(module: Path, translated: Path) -> None:
    functions = re.findall(r"(?ms)^  func\.func @(\w+)\(\) attributes \{$(.*?)^  \} \{$", module.read_text())
    for name, _ in functions:
        source = (translated / f"{name}.cpp").read_text()
        for old, new in RENAMED.items():
            source = re.sub(old, new, source)
        (module.parent / "kernels" / f"{name}.cpp").write_text(source)
    specs = {f"{name}.cpp": specification(attributes) for name, attributes in functions}
    launcher = module.with_name(f"{module.stem}_op.py")
    own = launcher.read_text().partition(LAUNCHER)[0]
    # A written tensor that has several parameters is one tensor of the module.
    repeated = re.findall(r'(?m)^    _check_same\("\w+", \w+, "(\w+)"', own)
    launcher.write_text(f"{own}{LAUNCHER}_SPECS = {specs!r}\n_REPEATED = {repeated!r}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", type=Path)
    parser.add_argument("cpp", type=Path)
    arguments = parser.parse_args()
    for module in sorted(arguments.exports.rglob("*.mlir")):
        try:
            port(module, arguments.cpp / module.relative_to(arguments.exports).with_suffix(""))
        except OSError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()

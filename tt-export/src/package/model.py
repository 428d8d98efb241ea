"""A model for TT-Metalium: `model = load(device)`, and then `model(NAME=tensor, .., NAME=number, ..)`.

It takes the shapes and the numbers of the calls that were recorded, which `CALLS` lists.
"""

import importlib
import json
import mmap
import operator
from pathlib import Path
from typing import Any

import ttnn  # type: ignore[import-not-found, unused-ignore]

FOLDER = Path(__file__).resolve().parent
_LEDGER = FOLDER.parent / ".tt-export"
if _LEDGER.is_file() and _LEDGER.read_text(encoding="utf-8").endswith("# unfinished\n"):
    raise RuntimeError(f"the export to {FOLDER.parent} was interrupted, so its files may not match; export it again")

PLAN = json.loads((FOLDER / "plan.json").read_text(encoding="utf-8"))
# The arguments of each call: the shape of a tensor, or a number.
CALLS = [call["shapes"] | call["values"] for call in PLAN["calls"]]
_programs: Any = importlib.import_module(f"{__name__}.programs")
_run: Any = importlib.import_module(f"{__name__}.run")
_LISTED_CALLS = 3


def read_safetensors(path: Path) -> dict[str, memoryview]:
    """The bytes of each tensor, mapped and not read. A library for this would be one more thing to install."""
    with path.open("rb") as opened:
        file = memoryview(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ))
    start = 8 + int.from_bytes(file[:8].tobytes(), "little")
    places = {name: entry["data_offsets"] for name, entry in json.loads(file[8:start].tobytes()).items()}
    if any(start + end > len(file) for _, end in places.values()):
        raise ValueError(f"{path} is cut short; export or install the package again")
    return {name: file[start + first : start + end] for name, (first, end) in places.items()}


def _key(arguments: dict[str, Any], keeps_rank: bool) -> tuple[Any, ...]:
    """ttnn may show a shape with more ones before it. But two calls may differ in those alone."""

    def part(value: Any) -> Any:
        if isinstance(value, int):
            return value
        ones = next((at for at, side in enumerate(value) if side != 1), len(value))
        return tuple(value if keeps_rank else value[ones:])

    return keeps_rank, *sorted((name, part(value)) for name, value in arguments.items())


def _summary(name: str, value: Any) -> Any:
    if hasattr(value, "buffer_address"):
        return list(value.shape)
    try:
        return operator.index(value)
    except TypeError:
        raise ValueError(f"`{name}` must be a ttnn tensor or an integer, and is a {type(value).__name__}") from None


class Model:
    """The weights and the state, on one device. One thread may call it at a time."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self._bytes = read_safetensors(FOLDER / "weights.safetensors")
        self._calls: dict[tuple[Any, ...], Any] = {}
        for arguments, call in zip(CALLS, PLAN["calls"]):
            self._calls[_key(arguments, keeps_rank=True)] = call
            loose = _key(arguments, keeps_rank=False)
            self._calls[loose] = None if loose in self._calls else call
        self._described: dict[int, Any] = {}
        used = {(spec, number) for it in PLAN["calls"] for origin, spec, number in it["slots"] if origin == "weight"}
        self._weights = {weight: self._upload(*weight) for weight in sorted(used)}
        self._states: list[Any] = []
        self.reset()

    def reset(self) -> None:
        """Puts the state back as it was before the first call."""
        self._states.clear()
        self._states.extend(self._upload(*state) for state in PLAN["states"])

    def _upload(self, spec: int, weight: int) -> Any:
        return _run.upload(self._bytes[str(weight)].tobytes(), _programs.SPECS[spec], self._device)

    def _tensor(self, origin: str, spec: int, number: int) -> Any:
        if origin == "weight":
            return self._weights[spec, number]
        if origin == "state":
            return self._states[number]
        if origin == "copy":
            return self._upload(spec, number)
        return ttnn.allocate_tensor_on_device(_programs.SPECS[spec].for_ttnn(), self._device)

    def _inputs(self, call: Any, arguments: dict[str, Any]) -> dict[int, Any]:
        slots = {at: slot for at, slot in enumerate(call["slots"]) if slot[0] in ("input", "written input")}
        for _, spec, name in slots.values():
            _programs._checked(name, arguments[name], _programs.SPECS[spec], self._device)
        written = [name for origin, _, name in slots.values() if origin == "written input"]
        _programs._check_apart(written, **{name: arguments[name] for _, _, name in slots.values()})
        return {at: arguments[name] for at, (_, _, name) in slots.items()}

    def _launch(self, number: int, tensors: list[Any], arguments: Any) -> None:
        described = self._described.get(number) or _programs.PROGRAMS[number](self._device, *tensors)
        program, kernels, coordinates, has_shards, loads = described
        # A description points to its shards, so it cannot be kept.
        if not has_shards:
            self._described[number] = described
        for kernel, (places, takes_coordinates, words) in zip(kernels, arguments):
            addresses = [tensors[place].buffer_address() for place in places]
            kernel.common_runtime_args = addresses + coordinates * takes_coordinates + words
        given = tensors if len(tensors) > 1 else _programs._at_least_two(tensors, self._device)
        if loads is None:
            ttnn.generic_op(given, program)
        else:
            _programs._reporting(lambda: ttnn.generic_op(given, program), self._device, {None: (program, loads)})

    def __call__(self, /, **arguments: Any) -> Any:
        """Runs the model. It returns its one output, or a tuple of them."""
        given = {name: _summary(name, value) for name, value in arguments.items()}
        call = self._calls.get(_key(given, keeps_rank=True)) or self._calls.get(_key(given, keeps_rank=False))
        if call is None:
            some = ", ".join(map(str, CALLS[:_LISTED_CALLS])) + ", .." * (len(CALLS) > _LISTED_CALLS)
            raise ValueError(f"no call was recorded for {given}; the package has {some}")
        live = self._inputs(call, arguments)
        for program, slots, kernel_arguments, freed in call["steps"]:
            for slot in slots:
                if slot not in live:
                    live[slot] = self._tensor(*call["slots"][slot])
            self._launch(program, [live[slot] for slot in slots], kernel_arguments)
            for slot in freed:
                del live[slot]
        outputs = tuple(live[slot] for slot in call["outputs"])
        return outputs[0] if len(outputs) == 1 else outputs


def load(device: Any) -> Model:
    """Copies the weights to a device, and returns the model as a function."""
    return Model(device)

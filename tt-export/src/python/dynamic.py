from builtins import all as _all, float as _Float, isinstance as _isinstance, max as _max, min as _min  # noqa: F401, I001
from functools import lru_cache as _lru_cache
from math import isfinite as _isfinite
from numbers import Real as _Real
from operator import index as _index
from struct import Struct as _Struct
from threading import get_ident as _thread  # noqa: F401
from typing import Any

import ttnn as _ttnn  # type: ignore[import-not-found, unused-ignore]

_remembered = _lru_cache(maxsize=4096)
_FLOAT, _WORD = _Struct("<f"), _Struct("<I")
# For each device, thread and set of depths: a program, its kernels and the NoC's coordinates.
_PROGRAMS: dict[tuple[int, ...], Any] = {}
_MOST_PROGRAMS = 1024


def _sides(name: str, tensor: Any, rank: int) -> tuple[int, ...]:
    """The last sides of a tensor. Any others are checked later."""
    if tensor is None:
        raise ValueError(f"`{name}` is an input, so it cannot be None")
    sides = tuple(tensor.shape)
    return sides if len(sides) == rank else ((1,) * rank + sides)[-rank:]


def _integer(name: str, value: Any, least: int, greatest: int) -> int:
    try:
        number = _index(value)
    except TypeError:
        raise ValueError(f"`{name}` must be an integer, and is {value!r}") from None
    if not least <= number <= greatest:
        raise ValueError(f"`{name}` is {number}, and the export is for {least} to {greatest}; export a wider range")
    return number


def _float(name: str, value: Any, least: float, greatest: float) -> float:
    """The nearest `f32`."""
    try:
        if not _isinstance(value, _Real) or not _isfinite(value):
            raise ValueError(f"`{name}` must be a finite number, and is {value!r}")
        number: _Float = _FLOAT.unpack(_FLOAT.pack(value))[0]
    except OverflowError:
        raise ValueError(f"`{name}` is {value}, which is too large for an `f32`") from None
    if not least <= number <= greatest:
        raise ValueError(f"`{name}` is {value}, and the export is for {least} to {greatest}; export a wider range")
    return number


def _bits(value: float) -> int:
    return int(_WORD.unpack(_FLOAT.pack(value))[0])


def _broken(condition: str, /, **values: float) -> ValueError:
    given = ", ".join(f"{name} = {value}" for name, value in values.items())
    return ValueError(f"the program requires `{condition}`, which does not hold for `{given}`")


def _fitting(value: int, limits: tuple[int, int]) -> int:
    if not limits[0] <= value <= limits[1]:
        raise ValueError(f"these values make a size or a condition of the program overflow: it reaches {value}")
    return value


def _wrapped(value: int, limits: tuple[int, int]) -> int:
    return (value - limits[0]) % (limits[1] - limits[0] + 1) + limits[0]


def _divisor(value: int) -> int:
    if value == 0:
        raise ValueError("these values make a size or a condition of the program divide by zero")
    return value


def _div_ceil(value: int, unit: int) -> int:
    return -(-value // (unit or _divisor(unit)))


def _is_multiple(value: int, unit: int) -> bool:
    return (value % unit if unit else value) == 0


def _is_power_of_two(value: int) -> bool:
    return value > 0 and value & (value - 1) == 0


def _kept(key: tuple[int, ...], program: Any) -> Any:
    if len(_PROGRAMS) >= _MOST_PROGRAMS:
        _PROGRAMS.clear()
    _PROGRAMS[key] = program
    return program


def _point_to(program: Any, *tensors: Any) -> None:
    """Gives a kept program the shards of this call, in the order of its buffers. Those of the last may be gone."""
    shards = [buffer for buffer in program.cbs if buffer.has_buffer()]
    for place, tensor in enumerate(tensors):
        shards[place].set_buffer_from_cb(_ttnn.cb_descriptor_from_sharded_tensor(0, tensor))

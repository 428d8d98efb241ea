"""Evaluates a function of TTIR, operation by operation."""

import functools

import numpy as np
import ttir_images  # noqa: F401 (it adds its operations)
from ttir_numpy import MOVEMENT, OPERATIONS
from ttir_text import Array, Function, Type

# They say how to compute a result, and not what it is.
HINTS = {"conservative_folding", "numericStable", "channel_last", "indices_are_sorted", "stable", "ttir.should_hoist"}
# The matrix unit keeps 10 fraction bits of their first two operands.
PRODUCTS = {"matmul", "linear", "dot_general", "conv2d", "conv3d", "conv_transpose2d", "topk_router_gpt"}


def with_fraction_bits(values: Array, bits: int, rounds: bool) -> Array:
    dropped = 23 - bits
    words = values.astype(np.float32).view(np.uint32)
    if rounds:
        words = words + (1 << dropped - 1) - 1 + (words >> dropped & 1)
    return np.where(np.isnan(values), np.nan, (words >> dropped << dropped).view(np.float32).astype(np.float64))


def converted(values: Array, ty: Type, rounds: bool = True) -> Array:
    """As `ty` holds them, with floats in float64."""
    if not ty.is_float:
        return (values.astype(np.int64) if values.dtype.kind == "f" and ty.bits > 1 else values).astype(ty.dtype)
    if rounds and ty.element == "bf16":
        return with_fraction_bits(values, 7, rounds=True)
    return np.asarray(values.astype(ty.dtype) if rounds else values, np.float64)


def evaluate(function: Function, inputs: dict[str, Array], as_chip: bool) -> list[Array]:
    """The results, with only constants and casts rounded.

    With `as_chip`, each result is rounded to its type, as are the scores of attention and of a router, and products
    keep 10 fraction bits of their operands.
    """
    values = {name: converted(inputs[name], ty) for name, ty in function.arguments.items()}
    last_use = {name: index for index, op in enumerate(function.body) for name in op.operands}
    for index, op in enumerate(function.body):
        operands = [values[name] for name in op.operands]
        attributes = {name: value for name, value in op.attributes.items() if name not in HINTS}
        if as_chip and op.name in PRODUCTS:
            operands[:2] = [with_fraction_bits(operand, 10, rounds=False) for operand in operands[:2]]
        if "attention" in op.name or "router" in op.name:
            attributes["keep"] = functools.partial(converted, ty=op.types[-1], rounds=as_chip)
        if not op.types:
            values[op.operands[0]] = operands[0].copy()
            OPERATIONS[op.name](values[op.operands[0]], *operands[1:], **attributes)
            continue
        results = OPERATIONS[op.name](*operands, out=op.types[0], **attributes)
        rounds = op.name in ("constant", "full", "arange", "typecast", "pad") or as_chip and op.name not in MOVEMENT
        for name, ty, result in zip(op.results, op.types, results if len(op.types) > 1 else [results], strict=True):
            assert np.shape(result) == ty.shape, f"{op.name} gives {np.shape(result)}, and states {ty.shape}"
            values[name] = converted(np.asarray(result), ty, rounds)
        for name in {name for name in op.operands if last_use[name] == index} - set(function.returned):
            del values[name]
    return [values[name] for name in function.returned]

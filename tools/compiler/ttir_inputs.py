"""Seeded inputs that suit what a function does with them."""

import math
from dataclasses import dataclass

import numpy as np
from ttir_evaluate import converted
from ttir_numpy import ELEMENTWISE, MOVEMENT
from ttir_text import Array, Function, Operation, Type


@dataclass(frozen=True)
class Domain:
    kind: str
    size: float = 1


POSITIVE = Domain("positive")
# Random floats would never be equal, and never be false.
FEW = Domain("few")
FIRST_OPERAND = {
    **dict.fromkeys(["sqrt", "rsqrt", "log", "log1p", "pow"], POSITIVE),
    **dict.fromkeys(["asin", "acos", "tan"], Domain("unit")),
    **dict.fromkeys(["prod", "cumprod"], Domain("near one")),
    **dict.fromkeys(["where", "reduce_or", "reduce_and", "logical_not", "sign"], FEW),
    **dict.fromkeys(["isfinite", "signbit"], Domain("special")),
    **dict.fromkeys(["clamp_scalar", "hardsigmoid", "relu6", "floor", "ceil", "trunc", "frac"], Domain("normal", 4)),
}


def demands(op: Operation, shapes: list[tuple[int, ...]]) -> dict[int, Domain]:
    """What an operation asks of its operands, by their positions."""

    def below(limit: int) -> Domain:
        return Domain("index", limit)

    def weights(terms: int) -> Domain:
        return Domain("normal", terms**-0.5)

    last = len(shapes) - 1
    match op.name:
        case "embedding" | "embedding_backward":
            return {0: below(shapes[1][-2])}
        case "gather" | "scatter":
            return {1: below(shapes[0][op.attributes.get("dim", 0)])}
        case "update_cache":
            return {2: below(shapes[0][2])}
        case "paged_fill_cache":
            return {2: below(shapes[0][0]), 3: below(shapes[2][0])}
        case "paged_update_cache":
            return {2: below(shapes[3][1] * shapes[0][2]), 3: below(shapes[0][0])}
        case "scaled_dot_product_attention":
            return {0: weights(shapes[0][3] if "scale" in op.attributes else 1)}
        case "scaled_dot_product_attention_decode":
            return {0: weights(shapes[0][3] if "scale" in op.attributes else 1), last: below(shapes[1][2])}
        case "paged_scaled_dot_product_attention_decode":
            return {3: below(shapes[1][0]), last: below(shapes[3][1] * shapes[1][2])}
        case "logical_left_shift" | "logical_right_shift" | "right_shift":
            return {0: Domain("bits"), 1: below(32)}
        case "bitwise_and" | "bitwise_or" | "bitwise_xor" | "bitwise_not":
            return dict.fromkeys([0, 1], Domain("bits"))
        case "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "logical_and" | "logical_or" | "logical_xor":
            return {0: FEW, 1: FEW}
        case "batch_norm_inference":
            return {4: POSITIVE}
        case "conv2d" | "conv3d":
            return {1: weights(math.prod(shapes[1][1:]))}
        case "matmul" | "linear" | "topk_router_gpt":
            return {1: weights(shapes[0][-1])}
        case "dot_general":
            return {1: weights(math.prod(shapes[1][axis] for axis in op.attributes["contract_dims_rhs"]))}
    return {0: FIRST_OPERAND[op.name]} if op.name in FIRST_OPERAND else {}


def domains(function: Function) -> dict[str, Domain]:
    """Passes each demand back to the arguments. A limit on indices wins over any other, and the least of them wins."""
    types = function.arguments | {name: ty for op in function.body for name, ty in zip(op.results, op.types)}
    found: dict[str, Domain] = {}
    for op in reversed(function.body):
        asked = demands(op, [types[name].shape for name in op.operands])
        passed = found.get(op.results[0]) if op.results else None
        if passed and (op.name in (*MOVEMENT, "typecast") or op.name in ELEMENTWISE and passed.kind == "index"):
            asked = dict.fromkeys(range(len(op.operands)), passed)
        elif passed == POSITIVE and op.name == "add":
            asked = {0: POSITIVE, 1: POSITIVE}
        for position, name in enumerate(op.operands):
            choices = [domain for domain in (found.get(name), asked.get(position)) if domain]
            if choices:
                found[name] = min(choices, key=lambda domain: (domain.kind != "index", domain.size))
    return found


def draw(random: np.random.Generator, ty: Type, domain: Domain, shrink: int) -> Array:
    count = math.prod(ty.shape)
    if ty.bits == 1:
        return random.integers(0, 2, count)
    if domain.kind == "index":
        limit = max(int(domain.size) // shrink, 1)
        # bf16 holds no odd number above 256.
        return random.choice(min(limit, 256) if ty.element == "bf16" else limit, count, replace=count > min(limit, 256))
    least = -int(not ty.element.startswith("u"))
    if domain == FEW:
        return random.integers(least, 2, count)
    if not ty.is_float:
        return (
            random.integers(-(2**31), 2**31, count) if domain.kind == "bits" else random.integers(9 * least, 10, count)
        )
    match domain.kind:
        case "positive":
            return random.uniform(0.25, 2, count)
        case "unit":
            return random.uniform(-1, 1, count)
        case "near one":
            return np.copysign(random.lognormal(0, 0.2, count), random.normal(size=count))
        case "special":
            return random.choice([-np.inf, -2.5, -0.0, 0.0, 0.5, np.inf], count)
    return random.standard_normal(count, np.float32) * domain.size


def make(function: Function, shrink: int) -> dict[str, Array]:
    """Indices are `shrink` times smaller than their axes, for a function that computes larger ones from them."""
    random = np.random.default_rng(18)
    asked = domains(function)
    return {
        name: converted(draw(random, ty, asked.get(name, Domain("normal")), shrink).reshape(ty.shape), ty).astype(
            ty.dtype
        )
        for name, ty in function.arguments.items()
    }

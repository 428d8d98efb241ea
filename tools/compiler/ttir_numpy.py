"""What TTIR's operations mean, in NumPy, after the dialect's definitions. Floats are float64.

Each function takes an operation's operands, its attributes as keywords, and `out`, the type of its first result.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from ttir_text import Array, Type

Meaning = Callable[..., Any]
OPERATIONS: dict[str, Meaning] = {}


def defines(*names: str) -> Callable[[Meaning], Meaning]:
    def register(meaning: Meaning) -> Meaning:
        OPERATIONS.update(dict.fromkeys(names, meaning))
        return meaning

    return register


def indices(values: Array, limit: int) -> Array:
    whole = values.astype(np.int64)
    if whole.size and not 0 <= whole.min() <= whole.max() < limit:
        raise IndexError
    return whole


def for_each(value: int | list[int], count: int) -> list[int]:
    return value if isinstance(value, list) else [value] * count


def present(operands: tuple[Array, ...], segments: list[int]) -> list[Any]:
    given = iter(operands)
    return [next(given) if size else None for size in segments]


erfc = np.vectorize(math.erfc, otypes=[np.float64])


def divide(a: Array, b: Array) -> Any:
    return a / b if "f" in (a.dtype.kind, b.dtype.kind) else np.trunc(a / b)


def selu(x: Array, scale: float = 1.0507009873390197, alpha: float = 1.6732635498046875) -> Array:
    return scale * np.where(x > 0, x, alpha * np.expm1(x))


def gelu(x: Array, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * erfc(-x / math.sqrt(2))


def softmax(x: Array, dimension: int = -1) -> Any:
    powers = np.exp(x - x.max(dimension, keepdims=True))
    return powers / powers.sum(dimension, keepdims=True)


SAME_IN_NUMPY = """abs acos add asin asinh atan atan2 bitwise_and bitwise_not bitwise_or bitwise_xor cbrt ceil cos exp
exp2 expm1 floor isfinite log log1p logical_and logical_not logical_or logical_xor maximum minimum multiply pow
remainder right_shift sign signbit sin sqrt square subtract tan tanh trunc where"""

ELEMENTWISE: dict[str, Meaning] = {name: getattr(np, name) for name in SAME_IN_NUMPY.split()} | {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "neg": np.negative,
    "div": divide,
    "erfc": erfc,
    "gelu": gelu,
    "selu": selu,
    "erf": lambda x: 1 - erfc(x),
    "typecast": lambda x: x,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "hardsigmoid": lambda x: np.clip((x + 3) / 6, 0, 1),
    "softsign": lambda x: x / (1 + abs(x)),
    "frac": lambda x: x - np.trunc(x),
    "leaky_relu": lambda x, parameter: np.where(x > 0, x, parameter * x),
    "clamp_scalar": lambda x, min, max: np.minimum(np.maximum(x, min), max),
    "clamp_tensor": lambda x, least, greatest: np.minimum(np.maximum(x, least), greatest),
    "logical_left_shift": np.left_shift,
    "logical_right_shift": lambda x, count: (x.astype(np.int64) % 2 ** (8 * x.itemsize)) >> count,
}


def rearrange(x: Array, pattern: str) -> Array:
    before, after = pattern.split("->")
    sides = dict(zip(before.split(), x.shape, strict=True))
    moved = x.transpose([list(sides).index(name) for name in re.findall(r"\w+", after)])
    groups = re.findall(r"\([^)]*\)|\w+", after)
    return moved.reshape([math.prod(sides[name] for name in re.findall(r"\w+", group)) for group in groups])


def broadcast(x: Array, broadcast_dimensions: list[int]) -> Array:
    x = x.reshape((1,) * (len(broadcast_dimensions) - x.ndim) + x.shape)
    return np.broadcast_to(x, np.multiply(x.shape, broadcast_dimensions).astype(int))


MOVEMENT: dict[str, Meaning] = {
    "constant": lambda value: value,
    "full": lambda shape, fill_value: np.full(shape, fill_value),
    "zeros": np.zeros,
    "ones": np.ones,
    "get_dimension_size": lambda x, dimension: np.array([x.shape[dimension]]),
    "reshape": lambda x, shape: x.reshape(shape),
    "squeeze": lambda x, dim: x.squeeze(dim),
    "unsqueeze": lambda x, dim: np.expand_dims(x, dim),
    "permute": lambda x, permutation: x.transpose(permutation),
    "transpose": lambda x, dim0, dim1: x.swapaxes(dim0, dim1),
    "rearrange": rearrange,
    "broadcast": broadcast,
    "repeat": lambda x, repeat_dimensions: np.tile(x, repeat_dimensions),
    "repeat_interleave": lambda x, repeats, dim: x.repeat(repeats, dim),
    "concat": lambda *parts, dim: np.concatenate(parts, dim),
    "pad": lambda x, padding, value: np.pad(x, np.reshape(padding, (-1, 2)), constant_values=value),
    "reverse": lambda x, dimensions: np.flip(x, dimensions),
    "slice_static": lambda x, begins, ends, step: x[tuple(map(slice, begins, ends, step))],
    "index": lambda x, dim, begin, end, step: x.take(np.arange(x.shape[dim])[begin:end:step], dim),
    "concatenate_heads": lambda x: x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1),
}


def without_type(meaning: Meaning) -> Meaning:
    return lambda *operands, out, **attributes: meaning(*operands, **attributes)


def reduction(reduce: Meaning) -> Meaning:
    def meaning(x: Array, out: Type, keep_dim: bool, dim_arg: list[int] | None = None) -> Any:
        result = reduce(x, axis=tuple(dim_arg or range(x.ndim)), keepdims=keep_dim)
        return result.reshape(out.shape) if result.size == 1 else result

    return meaning


def argmax(x: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
    moved = np.moveaxis(x, sorted(one % x.ndim for one in axis), range(-len(axis), 0))
    result = moved.reshape(*moved.shape[: x.ndim - len(axis)], -1).argmax(-1)
    return np.expand_dims(result, axis) if keepdims else result


REDUCTIONS: dict[str, Meaning] = {"reduce_or": np.any, "reduce_and": np.all, "argmax": argmax}
REDUCTIONS |= {name: getattr(np, name) for name in ("sum", "mean", "max", "min", "prod")}
OPERATIONS |= {name: without_type(meaning) for name, meaning in (ELEMENTWISE | MOVEMENT).items()}
OPERATIONS |= {name: reduction(reduce) for name, reduce in REDUCTIONS.items()}
OPERATIONS |= {
    "softmax": without_type(softmax),
    "empty": lambda out: np.zeros(out.shape),
    "cumsum": lambda x, out, dim: x.cumsum(dim),
    "cumprod": lambda x, out, dim: x.cumprod(dim),
    "global_avg_pool2d": lambda x, out: x.mean((1, 2), keepdims=True),
    "embedding": lambda ids, table, out: table.reshape(table.shape[-2:])[indices(ids, table.shape[-2])],
}


@defines("arange")
def arange(out: Type, start: int, end: int, step: int, arange_dimension: int) -> Array:
    shape = [-1 if axis == arange_dimension else 1 for axis in range(len(out.shape))]
    return np.broadcast_to(np.arange(start, end, step).reshape(shape), out.shape)


@defines("matmul", "linear")
def linear(a: Array, b: Array, bias: Any = 0, *, transpose_a: bool = False, transpose_b: bool = False, **_: Any) -> Any:
    return (a.mT if transpose_a else a) @ (b.mT if transpose_b else b) + bias


@defines("dot_general")
def dot_general(a: Array, b: Array, out: Type, **dims: list[int]) -> Any:
    left = list(range(a.ndim))
    right = list(range(a.ndim, a.ndim + b.ndim))
    for kind in ("batch", "contract"):
        for own, other in zip(dims[f"{kind}_dims_lhs"], dims[f"{kind}_dims_rhs"], strict=True):
            right[other] = own
    free = [axis for axis in left + right if (axis in left) != (axis in right)]
    return np.einsum(a, left, b, right, dims["batch_dims_lhs"] + free, optimize=True)


def norm(centers: bool) -> Meaning:
    def meaning(*operands: Array, out: Type, normalized_shape: list[int], epsilon: float = 1e-5, **sizes: Any) -> Any:
        x, weight, bias = present(operands, sizes["operandSegmentSizes"])
        axes = tuple(range(-len(normalized_shape), 0))
        x = x - x.mean(axes, keepdims=True) if centers else x
        x = x / np.sqrt((x * x).mean(axes, keepdims=True) + epsilon)
        return x * (1 if weight is None else weight) + (0 if bias is None else bias)

    return meaning


OPERATIONS |= {"layer_norm": norm(centers=True), "rms_norm": norm(centers=False)}


@defines("batch_norm_inference")
def batch_norm(x: Array, *by_channel: Array, out: Type, dimension: int, epsilon: float) -> Any:
    scale, offset, mean, variance = (values.ravel() for values in by_channel)
    return np.moveaxis(
        (np.moveaxis(x, dimension, -1) - mean) / np.sqrt(variance + epsilon) * scale + offset, -1, dimension
    )


@defines("batch_norm_training")
def batch_norm_training(x: Array, *by_channel: Array, dimension: int, momentum: float, **rest: Any) -> Any:
    rows = np.moveaxis(x, dimension, 0).reshape(x.shape[dimension], -1)
    own = rows.mean(1), rows.var(1)
    running = (old + momentum * (new.reshape(old.shape) - old) for old, new in zip(by_channel[2:], own, strict=True))
    return batch_norm(x, *by_channel[:2], *own, dimension=dimension, **rest), *running


def places(ids: Array, dim: int, limit: int) -> tuple[Array, ...]:
    where: list[Array] = list(np.indices(ids.shape, sparse=True))
    where[dim] = indices(ids, limit)
    return tuple(where)


@defines("gather")
def gather(x: Array, ids: Array, out: Type, dim: int | None = None, **old: Any) -> Any:
    if dim is not None:
        return x[places(ids, dim, x.shape[dim])]
    assert old["start_index_map"] == old["collapsed_slice_dims"] == [0] and old["slice_sizes"][1:] == list(x.shape[1:])
    return x[ids.squeeze(old["index_vector_dim"]).clip(0, len(x) - 1)]


@defines("scatter")
def scatter(x: Array, ids: Array, source: Array, out: Type, dim: int, scatter_reduce_type: str) -> Array:
    x = x.copy()
    source = source[tuple(map(slice, ids.shape))]
    if "<sum>" in scatter_reduce_type:
        np.add.at(x, places(ids, dim, x.shape[dim]), source)
    else:
        assert "<invalid>" in scatter_reduce_type
        x[places(ids, dim, x.shape[dim])] = source
    return x


@defines("embedding_backward")
def embedding_backward(ids: Array, table: Array, gradient: Array, out: Type) -> Array:
    sums = np.zeros(table.shape)
    np.add.at(sums, indices(ids, len(table)).ravel(), gradient.reshape(ids.size, -1))
    return sums


@defines("sort")
def sort(x: Array, out: Type, dim: int = -1, descending: bool = False) -> tuple[Array, Array]:
    order = np.argsort(-x if descending else x, dim, stable=True)
    return np.take_along_axis(x, order, dim), order


@defines("topk_router_gpt")
def router(x: Array, weight: Array, bias: Array, out: Type, keep: Meaning, k: int, num_experts: int) -> Any:
    scores, experts = sort(keep(x @ weight + bias), out, descending=True)
    return experts[:, :k], softmax(scores[:, :k])


@defines("fill_cache")
def fill_cache(cache: Array, new: Array, batch_offset: int) -> None:
    cache[batch_offset : batch_offset + len(new), :, : new.shape[2]] = new


@defines("update_cache")
def update_cache(cache: Array, new: Array, position: Array, batch_offset: int) -> None:
    for user, at in enumerate(np.broadcast_to(indices(position, cache.shape[2]), new.shape[2])):
        cache[batch_offset + user, :, at] = new[0, :, user]


@defines("paged_fill_cache")
def paged_fill_cache(cache: Array, new: Array, table: Array, rows: Array | None = None) -> None:
    for user, row in enumerate(range(len(new)) if rows is None else indices(rows, len(table))):
        for at in range(new.shape[2]):
            cache[table[row, at // cache.shape[2]], :, at % cache.shape[2]] = new[user, :, at]


@defines("paged_update_cache")
def paged_update_cache(cache: Array, new: Array, position: Array, table: Array, share_cache: bool = False) -> None:
    assert not share_cache
    for user, at in enumerate(position):
        cache[table[user, at // cache.shape[2]], :, at % cache.shape[2]] = new[0, user, : cache.shape[1]]


def attend(query: Array, key: Array, value: Array, mask: Any, scale: float | None, keep: Meaning) -> Any:
    key, value = (x.repeat(query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = keep(keep(query @ key.mT) * (query.shape[-1] ** -0.5 if scale is None else scale))
    return keep(softmax(keep(scores + mask))) @ value


@defines("scaled_dot_product_attention")
def attention(
    *operands: Array, out: Type, keep: Meaning, is_causal: bool = True, scale: float | None = None, **sizes: Any
) -> Any:
    query, key, value, mask, sink = present(operands, sizes.pop("operandSegmentSizes"))
    assert sink is None and not sizes
    if is_causal:
        mask = np.triu(np.full((query.shape[2], key.shape[2]), -np.inf), 1)
    return attend(query, key, value, 0 if mask is None else mask, scale, keep)


@defines("scaled_dot_product_attention_decode")
def decode(
    *operands: Any, out: Type, keep: Meaning, is_causal: bool = True, scale: float | None = None, **sizes: Any
) -> Any:
    query, key, value, mask, position, sink = present(operands, sizes.pop("operandSegmentSizes"))
    assert sink is None and not sizes
    if is_causal:
        mask = np.where(np.arange(key.shape[2]) <= position.reshape(-1, 1, 1, 1), 0, -np.inf)
    mask = 0 if mask is None else mask.swapaxes(1, 2)
    return attend(query[0, :, :, None], key, value, mask, scale, keep)[None, :, :, 0]


@defines("paged_scaled_dot_product_attention_decode")
def paged_decode(*operands: Array, operandSegmentSizes: list[int], **rest: Any) -> Any:
    query, key, value, table, _, *options = present(operands, operandSegmentSizes)
    key, value = (np.stack([np.concatenate(cache[pages], 1) for pages in table]) for cache in (key, value))
    return decode(query, key, value, *options, operandSegmentSizes=[1] * 6, **rest)


@defines("split_query_key_value_and_split_heads")
def split_heads(*operands: Array, out: Type, num_heads: int, transpose_key: bool, **_: Any) -> tuple[Array, ...]:
    x = np.concatenate(operands, -1)
    heads = x.reshape(*x.shape[:2], -1, out.shape[3]).swapaxes(1, 2)
    key, value = np.split(heads[:, num_heads:], 2, 1)
    return heads[:, :num_heads], key.mT if transpose_key else key, value

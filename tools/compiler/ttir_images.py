"""TTIR's convolutions, pools and upsampling, in the form that `ttir_numpy` describes."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from ttir_numpy import Meaning, defines, for_each
from ttir_text import Array, Type


def paddings(padding: int | list[int], axes: int) -> list[tuple[int, int]]:
    widths = for_each(padding, axes)
    return list(zip(widths[:axes], widths[-axes:], strict=True))


def taps(kernel: Any, counts: Any, stride: Any, dilation: Any) -> Iterator[tuple[Any, Any]]:
    """For each tap of a window, the index of its weights, and that of its pixels in all `counts` windows of a padded image."""
    steps = list(zip(counts, for_each(stride, len(kernel)), for_each(dilation, len(kernel)), strict=True))
    for tap in itertools.product(*map(range, kernel)):
        cuts = (slice(at * gap, at * gap + (count - 1) * step + 1, step) for at, (count, step, gap) in zip(tap, steps))
        yield (..., *tap), (slice(None), *cuts)


def images(x: Array, flattened: str | None) -> Array:
    return x if flattened is None else x.reshape(*map(int, re.findall(r"= (\d+)", flattened)), -1)


def channels_last(convolve: Meaning) -> Meaning:
    def meaning(x: Array, weight: Array, bias: Any = 0, *, out: Type, **rest: Any) -> Any:
        names = ["batch", *["depth", "height", "width"][2 - x.ndim :], "channel"]
        order = [rest.pop(f"{name}_dim", default) for default, name in enumerate(names)]
        result = convolve(x.transpose(order), weight, [out.shape[axis] for axis in order], **rest)
        return np.moveaxis(result + np.ravel(bias), range(x.ndim), order)

    return meaning


def grouped(x: Array, filters: Array) -> Any:
    """`filters` is [groups, channels, outputs]."""
    rows = x.reshape(-1, *filters.shape[:2]).swapaxes(0, 1)
    return (rows @ np.ascontiguousarray(filters)).swapaxes(0, 1).reshape(*x.shape[:-1], -1)


@defines("conv2d", "conv3d")
@channels_last
def conv(x: Array, weight: Array, shape: list[int], stride: Any, padding: Any, groups: int, **rest: Any) -> Array:
    widths = [(0, 0), *paddings(padding, x.ndim - 2), (0, 0)]
    x = np.pad(x, widths) if rest.pop("padding_mode", "zeros") == "zeros" else np.pad(x, widths, "edge")
    result = np.zeros(shape)
    for tap, pixels in taps(weight.shape[2:], shape[1:-1], stride, rest.pop("dilation", 1)):
        result += grouped(x[pixels], weight[tap].reshape(groups, -1, weight.shape[1]).mT)
    assert not rest
    return result


@defines("conv_transpose2d")
@channels_last
def conv_transpose(x: Array, weight: Array, shape: list[int], padding: Any, groups: int, **rest: Any) -> Array:
    (top, bottom), (left, right) = paddings(padding, 2)
    result = np.zeros((shape[0], top + shape[1] + bottom, left + shape[2] + right, shape[3]))
    for tap, pixels in taps(weight.shape[2:], x.shape[1:3], rest["stride"], rest["dilation"]):
        result[pixels] += grouped(x, weight[tap].reshape(groups, -1, weight.shape[1]))
    return result[:, top : top + shape[1], left : left + shape[2]]


def pool_taps(x: Array, fill: float, kernel: Any, stride: Any, dilation: Any, padding: Any, ceil_mode: bool) -> Array:
    """[taps, batch, rows, columns, channels]. What `ceil_mode` adds past the padding is NaN."""
    widths = paddings(padding, 2)
    sizes, strides, gaps = (np.array(for_each(value, 2)) for value in (kernel, stride, dilation))
    before, after = np.transpose(widths)
    counts = (np.ceil if ceil_mode else np.floor)(
        (x.shape[1:3] + before + after - (sizes - 1) * gaps - 1) / strides + 1
    )
    counts -= ceil_mode & ((counts - 1) * strides >= x.shape[1:3] + before)
    x = np.pad(x.astype(np.float64), [(0, 0), *widths, (0, 0)], constant_values=fill)
    x = np.pad(x, [(0, 0), (0, strides[0]), (0, strides[1]), (0, 0)], constant_values=np.nan)
    return np.stack([x[pixels] for _, pixels in taps(sizes, counts.astype(int), stride, dilation)])


@defines("max_pool2d")
def max_pool(x: Array, out: Type, flattened_compat_info: str | None = None, **window: Any) -> Any:
    return np.nanmax(pool_taps(images(x, flattened_compat_info), -np.inf, **window), 0).reshape(out.shape)


@defines("max_pool2d_with_indices")
def max_pool_with_indices(x: Array, *_: Array, out: Type, **window: Any) -> tuple[Array, Array]:
    values = pool_taps(x, -np.inf, **window)
    numbers = pool_taps(np.arange(x.shape[1] * x.shape[2]).reshape(1, *x.shape[1:3], 1), -1, **window)
    return np.nanmax(values, 0), np.take_along_axis(numbers, np.nanargmax(values, 0)[None], 0)[0]


@defines("avg_pool2d")
def avg_pool(x: Array, out: Type, count_include_pad: bool = True, **window: Any) -> Any:
    x = images(x, window.pop("flattened_compat_info", None))
    return np.nanmean(pool_taps(x, 0 if count_include_pad else np.nan, **window), 0).reshape(out.shape)


@defines("upsample2d")
def upsample(x: Array, out: Type, scale_factor: int | list[int], mode: str = "nearest") -> Array:
    for axis, factor in enumerate(for_each(scale_factor, 2), 1):
        old = np.arange(x.shape[axis])
        centres = (np.arange(len(old) * factor) + 0.5) / factor - 0.5
        if mode == "nearest":
            x = x.repeat(factor, axis)
        else:
            weights = np.array([np.interp(centres, old, row) for row in np.eye(len(old))])
            x = np.moveaxis(np.moveaxis(x, axis, -1) @ weights, -1, axis)
    return x

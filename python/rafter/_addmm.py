"""A matrix product with a fused bias and activation."""

from __future__ import annotations

from numbers import Real
from typing import Any, Literal, TypeVar

from . import _native
from ._frameworks import framework_of

Array = TypeVar("Array")

# As rafter_activation numbers them.
_ACTIVATIONS = {None: 0, "relu": 1, "silu": 2, "gelu": 3}

# In the order that the extension reads them. The last of each may be absent.
_INPUTS = ("x", "w", "bias")
_OUTPUTS = ("out", "preact_out")


def _fold(beta: float, bias: Real) -> float:
    """The factor that makes a bias of one stand for this number."""
    if not hasattr(beta, "__float__"):
        raise TypeError(f"beta is {beta!r}, but it must be a real number")
    return float(beta) * float(bias) if beta else 0


def addmm(
    bias: Array | float | None,
    x: Array,
    w: Array,
    *,
    beta: float = 1,
    alpha: float = 1,
    activation: Literal["relu", "silu", "gelu"] | None = None,
    activation_cols: int | None = None,
    allow_tf32: bool = False,
    out: Array | None = None,
    preact_out: Array | None = None,
) -> Array:
    """Return `activation(alpha * (x @ w) + beta * bias)`.

    `x` is [m, k] and `w` is [k, n]. `bias` is None, a number, or an array that broadcasts to
    [m, n]. The arrays have any strides and one type: bfloat16, float16 or float32. All of it is
    computed in float32 and rounded once, and the same call gives the same bits on every run.
    `allow_tf32` lets a GPU round float32 `x` and `w` to 11 significant bits. If `beta` or `alpha`
    is 0, what it multiplies is not read, so a NaN there does not reach the result.

    The activation applies to the first `activation_cols` columns, or to all if that is None. GELU
    is the exact one. `preact_out` receives every column's value before the activation.

    The result is contiguous, unless `out` gives another place to write it. `out` may be `bias`
    itself; otherwise an output must not share memory with any other argument.
    """
    try:
        code = _ACTIVATIONS[activation]
    except (KeyError, TypeError):
        raise ValueError(
            f"activation is {activation!r}, but it must be None, 'relu', 'silu' or 'gelu'"
        ) from None
    framework = framework_of(x)
    inputs: Any
    if bias is None:
        inputs = framework.real_inputs((x, w), _INPUTS)
    elif isinstance(bias, framework.array_type) or not isinstance(bias, Real):
        inputs = framework.real_inputs((x, w, bias), _INPUTS)
    else:
        # As a factor of one, the number is not rounded to the arrays' type.
        inputs = framework.real_inputs((x, w), _INPUTS)
        inputs = (*inputs, framework.one_like(inputs[0]))
        beta = _fold(beta, bias)
    input_views = framework.views(inputs, _INPUTS)
    outputs: Any = () if preact_out is None else (preact_out,)
    if out is None:
        if outputs:
            framework.outputs(outputs, _OUTPUTS[1:])
        outputs = (framework.empty_like(inputs[0], _native.product_shape(input_views)), *outputs)
    else:
        outputs = framework.outputs((out, *outputs), _OUTPUTS)
    output_views = framework.views(outputs, _OUTPUTS, written=True)
    queue = framework.queue(_native.first_device(input_views))
    call = (queue, input_views, output_views, alpha, beta, code, activation_cols, allow_tf32)
    if scratch_bytes := _native.addmm(*call):
        _native.addmm(*call, framework.scratch(inputs[0], scratch_bytes))
    result: Array = outputs[0]
    return result

"""A matrix product with a fused bias and activation."""

from __future__ import annotations

import math
from collections.abc import Sized
from numbers import Real
from typing import Any, Literal, TypeVar

from . import _native
from ._arguments import choice, flag, wrong_type
from ._frameworks import Framework, framework_of
from ._scratch import run_with_scratch

Array = TypeVar("Array")

# As rafter_activation numbers them.
ACTIVATIONS = {None: 0, "relu": 1, "silu": 2, "gelu": 3}

# In the order that the extension reads them. The last of each may be absent.
_INPUTS = ("x", "w", "bias")
_OUTPUTS = ("out", "preact_out")

# float32 rounds this size and more to infinity.
_OVERFLOW = float.fromhex("0x1.ffffffp127")


def _real(name: str, value: Any, wanted: str = "a real number") -> float:
    """Having `__float__` is not enough: that would drop a gradient or an imaginary part."""
    kind = type(value)
    # The bfloat16 of ml_dtypes does not declare itself real.
    if kind is float or kind is int or isinstance(value, Real) or kind.__name__ == "bfloat16":
        try:
            number = float(value)
        except OverflowError:
            number = math.inf
        except TypeError:  # NumPy's timedelta64 counts as an integer.
            raise wrong_type(name, value, wanted) from None
        if math.isinf(number) and number != value:
            raise ValueError(f"{name} is too large for float32")
        return number
    raise wrong_type(name, value, wanted)


def _fold(beta: float, bias: float) -> float:
    """The factor that makes a bias of one stand for this number."""
    factor = beta * bias if beta else 0.0
    # The library would blame beta alone, and take an overflow here for a deliberate infinity.
    if abs(factor) >= _OVERFLOW and math.isfinite(beta) and math.isfinite(bias):
        found = f"bias is {bias:g}" if beta == 1 else f"beta * bias is {beta:g} * {bias:g}"
        raise ValueError(f"{found}, which is too large for float32")
    return factor


def _with_one(framework: Framework, x: Any, w: Any) -> tuple[Any, ...]:
    """The inputs, with a bias of one."""
    operands = framework.real_inputs((x, w), _INPUTS)
    try:
        return (*operands, framework.one_like(operands[0]))
    except Exception:
        # An x that the call cannot take may fail here first, in the framework's own words.
        framework.views(operands, _INPUTS)
        raise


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

    `x` is [m, k] and `w` is [k, n]. `bias` is None, a real number, or an array that broadcasts to
    [m, n]. `alpha` and `beta` are real numbers (`numbers.Real`), never arrays.

    The arrays have any strides and one type: bfloat16, float16 or float32. All of it is
    computed in float32 and rounded once, and the same call gives the same bits on every run.
    `allow_tf32` lets a GPU round float32 `x` and `w` to 11 significant bits. If `beta` or `alpha`
    is 0, what it multiplies is not read, so a NaN there does not reach the result.

    The activation applies to the first `activation_cols` columns, or to all if that is None. GELU
    is the exact one. `preact_out` receives every column's value before the activation.

    The result is contiguous, unless `out` gives another place to write it. `out` may be `bias`
    itself; otherwise an output must not share memory with any other argument.
    """
    code = choice("activation", activation, ACTIVATIONS)
    alpha, beta = _real("alpha", alpha), _real("beta", beta)
    framework = framework_of(x)
    inputs: Any
    if bias is None:
        inputs = framework.real_inputs((x, w), _INPUTS)
    elif isinstance(bias, framework.array_type) or (
        isinstance(bias, Sized) and not isinstance(bias, str)
    ):
        inputs = framework.real_inputs((x, w, bias), _INPUTS)
    else:
        # As a factor of one, the number is not rounded to the arrays' type.
        beta = _fold(beta, _real("bias", bias, "None, a real number or an array"))
        inputs = _with_one(framework, x, w)
    input_views = framework.views(inputs, _INPUTS)
    queue = framework.queue(_native.first_device(input_views))
    options = (alpha, beta, code, activation_cols, flag("allow_tf32", allow_tf32))
    outputs: Any = () if preact_out is None else (preact_out,)
    if out is None:
        if outputs:
            framework.outputs(outputs, _OUTPUTS[1:])
        try:
            out = framework.empty_like(inputs[0], _native.product_shape(input_views))
        except Exception:
            # A mistake in the call matters more than the memory that it would have taken. Each
            # framework has its own exceptions for a lack of that.
            preact_views = framework.views(outputs, _OUTPUTS[1:], written=True)
            _native.check_addmm(queue, input_views, preact_views, *options)
            raise
        outputs = (out, *outputs)
    else:
        outputs = framework.outputs((out, *outputs), _OUTPUTS)
    call = (queue, input_views, framework.views(outputs, _OUTPUTS, written=True), *options)
    run_with_scratch(_native.addmm, call, framework, inputs[0])
    result: Array = outputs[0]
    return result

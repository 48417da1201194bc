"""Registers operators with PyTorch's dispatcher.

`torch.library.custom_op` would do it, but it passes through the dispatcher twice a call, and
flattens each list of tensors several times.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.autograd import forward_ad

from .._frameworks import framework_of

Kernel = Callable[..., Any]

FRAMEWORK = framework_of(torch.empty(0, device="cpu"))
LIBRARY = torch.library.Library("rafter", "DEF")

# The kernels take any strides, so a compiler need not copy an input to keep its layout.
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout)
_Key = torch._C.DispatchKey
_AUTOCAST_KEYS = {"cpu": _Key.AutocastCPU, "cuda": _Key.AutocastCUDA}


def define(schema: str, *tags: torch.Tag) -> Any:
    name = LIBRARY.define(schema, tags=(*_TAGS, *tags))
    return getattr(torch.ops.rafter, name).default


def _register(operator: Any, kernel: Kernel, key: str, with_keyset: bool = False) -> None:
    """Called from code that it has skipped, torch.compile would try to trace the kernel."""
    LIBRARY.impl(operator, torch.compiler.disable(kernel), key, with_keyset=with_keyset)


def implement(operator: Any, kernel: Kernel, shapes: Kernel, record: Kernel) -> None:
    """`kernel` computes on plain tensors, and `shapes` gives its results without their values.

    `record` takes the kernel's place when autograd must see the call. Its first argument is a
    function that runs the operator unseen. All three need the schema's defaults, since the
    dispatcher leaves out the last arguments if they equal those.
    """
    runners: dict[int, Kernel] = {}

    def differentiate(keys: Any, *arguments: Any) -> Any:
        run = runners.get(bits := keys.raw_repr())
        if run is None:
            run = runners[bits] = _below_autograd(operator, kernel, keys)
        tracked = torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
        # In forward mode, recording refuses a tangent that would otherwise be dropped.
        if tracked or forward_ad._current_level >= 0:
            return record(run, *arguments)
        return run(*arguments)

    _register(operator, kernel, "CompositeExplicitAutograd")
    _register(operator, differentiate, "Autograd", with_keyset=True)
    torch.library.register_fake(operator, partial(_on_one_device, shapes), lib=LIBRARY)


def _on_one_device(shapes: Kernel, *arguments: Any) -> Any:
    """One meta tensor sends a whole call here, and the others would get results with no values."""
    groups = (item if isinstance(item, (list, tuple)) else [item] for item in arguments)
    devices = {item.device for group in groups for item in group if isinstance(item, torch.Tensor)}
    if len(devices) > 1:
        names = " and ".join(sorted(map(str, devices)))
        raise ValueError(f"the tensors are on {names}, but they must be on one device")
    return shapes(*arguments)


def _below_autograd(operator: Any, kernel: Kernel, keys: Any) -> Kernel:
    """Unless a tracer, a tensor subclass or a lazy view comes first, that is the kernel itself."""
    remaining = keys & torch._C._after_autograd_keyset
    if remaining.highestPriorityTypeId() in (_Key.CPU, _Key.CUDA):
        return kernel

    def redispatch(*arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator.redispatch(remaining, *arguments)

    return redispatch


def follow_autocast(operator: Any) -> None:
    """Has autocast treat the operator as it does PyTorch's own matrix products."""
    for device, key in _AUTOCAST_KEYS.items():
        kernel = partial(_autocast, operator, device, torch._C.DispatchKeySet(key))
        _register(operator, kernel, key.name)


def _autocast(operator: Any, device: str, keys: Any, *arguments: Any) -> Any:
    dtype = torch.get_autocast_dtype(device)
    with torch._C._ExcludeDispatchKeyGuard(keys):
        return operator(*[_lowered(argument, dtype) for argument in arguments])


def _lowered(argument: Any, dtype: torch.dtype) -> Any:
    if (
        isinstance(argument, torch.Tensor)
        and argument.dtype not in (dtype, torch.float64)
        and argument.is_floating_point()
    ):
        return argument.to(dtype=dtype)
    return argument

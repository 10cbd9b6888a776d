"""Faster gradients for depthwise convolutions on a CPU.

oneDNN has quick kernels for a 3x3 weight's gradient, and for an input's gradient at stride 1. Anything else falls back
to code that is up to a hundred times slower, and would take half of a training step. So both are built from those.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional, grad
from torch.overrides import TorchFunctionMode


class FastDepthwise(TorchFunctionMode):
    """Within this context, the convolutions that would be slow to differentiate take the faster way."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and len(args) == 7:
            features, weight, bias, stride, padding, dilation, groups = args
            side = weight.shape[-1]
            plain = bias is None and (dilation, padding, stride[::-1]) == ((1, 1), (side // 2,) * 2, stride)
            depthwise = weight.shape == (groups, 1, side, side) and features.shape[1] == groups > 1 and side % 2
            if plain and depthwise and features.is_cpu and side >= 3 and (side > 3 or stride[0] > 1):
                kind = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
                return _Depthwise.apply(features.to(kind), weight.to(kind), stride[0])
        return func(*args, **(kwargs or {}))


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(features, weight)
        context.stride = stride
        return _convolved(features, weight, stride)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (features, weight), stride = context.saved_tensors, context.stride
        for_features, for_weight, _ = context.needs_input_grad
        return (
            _input_gradient(gradient, features, weight, stride) if for_features else None,
            _weight_gradient(gradient, features, weight, stride) if for_weight else None,
            None,
        )


def _convolved(features: Tensor, weight: Tensor, stride: int) -> Tensor:
    return functional.conv2d(features, weight, stride=stride, padding=weight.shape[-1] // 2, groups=len(weight))


def _input_gradient(gradient: Tensor, features: Tensor, weight: Tensor, stride: int) -> Tensor:
    if stride > 1:
        spread = torch.zeros_like(features)
        spread[..., ::stride, ::stride] = gradient
        gradient = spread
    return _convolved(gradient, weight.flip(2, 3), 1)


def _weight_gradient(gradient: Tensor, features: Tensor, weight: Tensor, stride: int) -> Tensor:
    """In blocks of 3x3, each from the features under it."""
    side, whole = weight.shape[-1], torch.empty_like(weight)
    padded = functional.pad(features, (side // 2,) * 4)
    height, width = (length + 2 for length in features.shape[2:])
    starts = sorted({min(start, side - 3) for start in range(0, side, 3)})
    for top in starts:
        for left in starts:
            under = padded[..., top : top + height, left : left + width].contiguous(memory_format=torch.channels_last)
            block = grad.conv2d_weight(under, (len(weight), 1, 3, 3), gradient, stride, groups=len(weight))
            whole[..., top : top + 3, left : left + 3] = block
    return whole

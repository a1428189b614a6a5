"""Moving a normalisation's fixed scale and shift into a neighbouring convolution."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def scale_and_shift(norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    assert norm.running_mean is not None
    assert norm.running_var is not None
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale, norm.bias - norm.running_mean * scale


def absorb(conv: nn.Conv2d, matrix: Tensor, shift: Tensor) -> None:
    """Make a 1×1 `conv` compute `conv(matrix @ x + shift)`.

    A padded convolution cannot do this exactly: its border would miss the shift.
    """
    assert conv.kernel_size == (1, 1)
    assert conv.bias is not None
    weight = conv.weight[:, :, 0, 0]
    conv.bias = nn.Parameter(conv.bias + weight @ shift)
    conv.weight = nn.Parameter((weight @ matrix)[:, :, None, None])
    conv.in_channels = matrix.shape[1]


def absorb_norm(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
    """Make a 1×1 `conv` compute `conv(norm(x))`."""
    scale, shift = scale_and_shift(norm)
    absorb(conv, torch.diag(scale), shift)


def fold_layers(network: nn.Module) -> None:
    """Fold the norm of every `Sequential` of convolution, norm and ReLU."""
    for layer in list(network.modules()):
        if isinstance(layer, nn.Sequential) and isinstance(layer[-1], nn.ReLU):
            layer[0] = fuse_conv_bn_eval(layer[0], layer.pop(1))  # type: ignore[type-var, arg-type]

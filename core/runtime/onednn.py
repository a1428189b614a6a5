"""Convolution and ReLU as one oneDNN call on weights packed once.

These are the operators that `torch.compile` emits, used directly so that no compiler is needed.
"""

import torch
from torch import Tensor, nn

from core.networks.network import ConvReLU


class _PackedConvReLU(nn.Module):
    def __init__(self, conv: nn.Conv2d | nn.Conv3d) -> None:
        super().__init__()
        self._format = torch.channels_last if conv.weight.ndim == 4 else torch.channels_last_3d
        self._weight = conv.weight.detach()
        self._bias = None if conv.bias is None else conv.bias.detach()
        self._layout = (list(conv.padding), list(conv.stride), list(conv.dilation), conv.groups)
        self._packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._weight.dtype, memory_format=self._format)
        if self._packed is None:  # The best packing depends on the input's size.
            self._packed = torch.ops.mkldnn._reorder_convolution_weight(
                self._weight, *self._layout, list(x.shape)
            )
        return torch.ops.mkldnn._convolution_pointwise(
            x, self._packed, self._bias, *self._layout, "relu", [], ""
        )


def fuse_convolutions(network: nn.Module) -> None:
    if not torch.backends.mkldnn.is_available():
        return
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, ConvReLU):
                setattr(parent, name, _PackedConvReLU(child))
            elif isinstance(child, nn.Sequential):
                match list(child):
                    case [nn.Conv2d() | nn.Conv3d() as conv, nn.ReLU()]:
                        setattr(parent, name, _PackedConvReLU(conv))

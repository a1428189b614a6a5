"""A small U-Net (Ronneberger, Fischer and Brox 2015)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from core.networks.network import Network, Outputs

CELL = 2 * 2
QUANTILES = 64


class UNet(Network):
    """(batch, inputs, rows, columns) to `logits` of (batch, classes, rows, columns).

    Each side must be a multiple of 2 ** len(widths). The finest level works on cells of two
    pixels a side, which keeps every pixel's value for a quarter of the work.
    """

    def __init__(self, inputs: int, classes: int, widths: Sequence[int]) -> None:
        super().__init__()

        def layer(before: int, after: int, stride: int = 1) -> nn.Sequential:
            return nn.Sequential(
                nn.Conv2d(before, after, 3, stride, 1, bias=False),
                nn.BatchNorm2d(after),
                nn.ReLU(inplace=True),
            )

        steps = list(pairwise(widths))
        self.entry = nn.Sequential(layer(inputs * CELL, widths[0]), layer(widths[0], widths[0]))
        self.downs = nn.ModuleList(nn.Sequential(layer(a, b, 2), layer(b, b)) for a, b in steps)
        self.ups = nn.ModuleList(
            nn.ConvTranspose2d(b, a, 2, 2, bias=False) for a, b in reversed(steps)
        )
        self.mixes = nn.ModuleList(
            nn.Sequential(layer(a, a), layer(a, a)) for a, _ in reversed(steps)
        )
        self.head = nn.Conv2d(widths[0], classes * CELL, 1)
        # Nearly everything is background, which would otherwise take many steps to learn.
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias[:CELL], 4.0)

    def forward(self, images: Tensor) -> Outputs:
        cells = functional.pixel_unshuffle(images, 2).contiguous(memory_format=torch.channels_last)
        levels = [self.entry(cells)]
        for down in self.downs:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for up, mix in zip(self.ups, self.mixes, strict=True):
            x = mix(up(x) + levels.pop())
        return {"logits": functional.pixel_shuffle(self.head(x), 2)}

    def fold(self) -> None:
        for layer in list(self.modules()):
            if isinstance(layer, nn.Sequential) and isinstance(layer[-1], nn.ReLU):
                layer[0] = fuse_conv_bn_eval(layer[0], layer[1])  # type: ignore[type-var, arg-type]
                layer[1] = nn.Identity()


class AnyContrastUNet(UNet):
    """Outlines (batch, rows, columns) slices in any units.

    It sees each pixel's rank and its distance from the median. Neither is moved by the wild
    values that a fitted map has in air, nor by a border filled with the lowest value.
    """

    def __init__(self, classes: int, widths: Sequence[int]) -> None:
        super().__init__(2, classes, widths)

    def forward(self, images: Tensor) -> Outputs:
        images = images.float()
        values = images[:, ::3, ::3].flatten(1).sort().values
        filled = (values == values[:, :1]).sum(1, keepdim=True)
        shares = (torch.arange(QUANTILES, device=images.device) + 0.5) / QUANTILES
        places = filled + shares * (values.shape[1] - filled)
        knots = values.gather(1, places.long().clamp_max(values.shape[1] - 1))
        pixels = images.flatten(1)
        ranks = torch.searchsorted(knots, pixels) * (3 / QUANTILES) - 1.5
        low, median, high = (knots[:, QUANTILES * eighths // 8, None] for eighths in (1, 4, 7))
        distances = ((pixels - median) / (high - low).clamp_min(1e-6)).clamp(-3, 3).asinh() * 2
        return super().forward(torch.stack([ranks, distances], 1).unflatten(2, images.shape[1:]))

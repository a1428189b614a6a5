"""A small U-Net (Ronneberger, Fischer and Brox 2015) for slices or for blocks."""

from collections.abc import Sequence
from itertools import pairwise, product

import torch
from torch import Tensor, nn

from core.networks.folding import fold_layers
from core.networks.network import Network, Outputs

LAYERS = {
    2: (nn.Conv2d, nn.ConvTranspose2d, nn.BatchNorm2d, torch.channels_last),
    3: (nn.Conv3d, nn.ConvTranspose3d, nn.BatchNorm3d, torch.channels_last_3d),
}
QUANTILES = 64


def to_cells(x: Tensor) -> Tensor:
    """Halve every spatial axis, by making channels of each 2×2 or 2×2×2 cell."""
    last = x.movedim(1, -1)
    return torch.stack([last[:, *corner] for corner in _corners(x)], -1).flatten(-2).movedim(-1, 1)


def from_cells(x: Tensor) -> Tensor:
    """The inverse of `to_cells`."""
    corners = _corners(x)
    cells = x.unflatten(1, (-1, len(corners)))
    whole = x.new_empty(*cells.shape[:2], *(2 * side for side in x.shape[2:]))
    for number, corner in enumerate(corners):
        whole[:, :, *corner] = cells[:, :, number]
    return whole


def _corners(x: Tensor) -> list[tuple[slice, ...]]:
    """Copying these one by one is several times as fast as a permutation, which moves pairs."""
    return list(product((slice(0, None, 2), slice(1, None, 2)), repeat=x.ndim - 2))


class UNet(Network):
    """(batch, inputs, ...) to `logits` of (batch, classes, ...).

    Each side must be a multiple of 2 ** len(widths). The finest level works on cells of two
    pixels a side, which keeps every pixel's value for a quarter or an eighth of the work.
    """

    def __init__(self, inputs: int, classes: int, widths: Sequence[int], axes: int = 2) -> None:
        super().__init__()
        conv, transposed, norm, layout = LAYERS[axes]

        def layer(before: int, after: int, stride: int = 1) -> nn.Sequential:
            return nn.Sequential(
                conv(before, after, 3, stride, 1, bias=False), norm(after), nn.ReLU(inplace=True)
            )

        steps = list(pairwise(widths))
        self.entry = nn.Sequential(layer(inputs << axes, widths[0]), layer(widths[0], widths[0]))
        self.downs = nn.ModuleList(nn.Sequential(layer(a, b, 2), layer(b, b)) for a, b in steps)
        self.ups = nn.ModuleList(transposed(b, a, 2, 2, bias=False) for a, b in reversed(steps))
        self.mixes = nn.ModuleList(
            nn.Sequential(layer(a, a), layer(a, a)) for a, _ in reversed(steps)
        )
        self.head = conv(widths[0], classes << axes, 1)
        # Nearly everything is background, which would otherwise take many steps to learn.
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias[: 1 << axes], 4.0)
        self.to(memory_format=layout)

    def forward(self, images: Tensor) -> Outputs:
        levels = [self.entry(to_cells(images))]
        for down in self.downs:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for up, mix in zip(self.ups, self.mixes, strict=True):
            x = mix(up(x) + levels.pop())
        return {"logits": from_cells(self.head(x))}

    def fold(self) -> None:
        fold_layers(self)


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
        ranks = _knots_below(knots, pixels) * (3 / QUANTILES) - 1.5
        low, median, high = (knots[:, QUANTILES * eighths // 8, None] for eighths in (1, 4, 7))
        spreads = ((pixels - median) / (high - low).clamp_min(1e-6)).clamp(-3, 3)
        distances = (spreads + (spreads * spreads + 1).sqrt()).log() * 2  # asinh, ten times as fast
        return super().forward(torch.stack([ranks, distances], 1).unflatten(2, images.shape[1:]))


def _knots_below(knots: Tensor, pixels: Tensor) -> Tensor:
    """`torch.searchsorted`, as a bisection without branches, which takes a third as long."""
    below = torch.zeros_like(pixels, dtype=torch.long)
    for power in reversed(range(QUANTILES.bit_length() - 1)):
        below.add_(knots[:, 2**power - 1 :].gather(1, below) < pixels, alpha=2**power)
    return below + (knots[:, -1:] < pixels)

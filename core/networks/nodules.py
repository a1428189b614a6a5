"""The networks that find lung nodules and outline them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.networks.folding import fold_layers
from core.networks.network import Network, Outputs
from core.networks.unet import UNet, to_cells


class ClickUNet(UNet):
    """Outlines what lies at the centre of (batch, slices, rows, columns) blocks of HU."""

    closeness: Tensor

    def __init__(self, widths: Sequence[int], shape: Sequence[int]) -> None:
        super().__init__(3, 2, widths, axes=3)
        axes = [torch.linspace(-1, 1, side) for side in shape]
        distance = torch.stack(torch.meshgrid(*axes, indexing="ij")).norm(dim=0)
        self.register_buffer("closeness", 3 * torch.exp(-2 * distance), persistent=False)

    def forward(self, images: Tensor) -> Outputs:
        hu = images.float()
        wide, ground_glass = (hu.clamp(-1000, 500) + 600) / 350, ((hu + 700) / 200).tanh()
        layers = torch.stack([wide, ground_glass, self.closeness.expand_as(hu)], 1)
        # The slices shrink to two, and with a first axis that short oneDNN's bfloat16 gradient of
        # a padded convolution holds stray memory. As the second axis it is right.
        return {"logits": super().forward(layers.transpose(2, 3))["logits"].transpose(2, 3)}


class SearchNet(Network):
    """Scores every fourth voxel of (batch, slices, rows, columns) levels, from 0 (air) to 255.

    Nothing is padded, so a patch of 26 voxels a side gives one cell, exactly as it would inside a
    larger tile: it learns from patches and searches tiles. `cells` are (batch, 4, ...): a logit,
    and the way from the cell to the nodule's centre in voxels.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()

        def layer(before: int, after: int, size: int, stride: int = 1) -> nn.Sequential:
            conv = nn.Conv3d(before, after, size, stride, bias=False)
            return nn.Sequential(conv, nn.BatchNorm3d(after), nn.ReLU(inplace=True))

        first, second, third, fourth = widths
        self.layers = nn.Sequential(
            layer(8, first, 2),
            layer(first, second, 3),
            layer(second, third, 2, 2),
            layer(third, third, 3),
            layer(third, fourth, 3),
        )
        self.head = nn.Conv3d(fourth, 4, 1)
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, images: Tensor) -> Outputs:
        # The root spreads out the densities of ground glass.
        spread = (images[:, None].float() + 16).sqrt() * 0.35 - 3
        return {"cells": self.head(self.layers(to_cells(spread)))}

    def fold(self) -> None:
        fold_layers(self)

"""The residual multi-scale FCN of Xie, Lu, Li and Zhou, with side outputs for a heatmap."""

import math
from collections.abc import Sequence
from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.networks.folding import absorb, absorb_norm, scale_and_shift
from core.networks.network import ConvReLU, Network, Outputs

KERNELS = (2, 4, 8)
HEAT_STRIDE = 4
SIMD_CHANNELS = 16
DARK_LEVEL = 24.0
"""Added before the logarithm, so that noise in the lumen is not read as colour."""
PEAK_CELLS = 4
"""A frame scores the mean of its hottest cells, so a tiny bleed counts as much as a pool."""
OUTSIDE_LOGIT = -20.0
PIXELS_A_ROW = 8
"""Of the colour transform's matrix product: one pixel's three values would leave SIMD idle."""


class ParallelKernels(nn.Module):
    """2×2, 4×4 and 8×8 convolutions side by side, concatenated."""

    def __init__(self, width: int, strided: bool) -> None:
        super().__init__()
        self.strided = strided
        # Narrow branches each leave most SIMD lanes idle; padded into one kernel they fill them.
        self.as_one = strided and width <= SIMD_CHANNELS
        shares = [len(share) for share in torch.arange(width).tensor_split(len(KERNELS))]
        self.convs = nn.ModuleList(
            ConvReLU(width, share, kernel, 1 + strided, kernel // 2 - strided)
            for share, kernel in zip(shares, KERNELS, strict=True)
        )

    def forward(self, x: Tensor) -> Tensor:
        if self.as_one:
            return functional.conv2d(x, *self._one_kernel(), stride=2, padding=3).relu_()
        branches = [conv(x) for conv in self.convs]
        return torch.cat(branches if self.strided else [b[..., 1:, 1:] for b in branches], 1)

    def folded(self) -> nn.Module:
        if not self.as_one:
            return self
        weight, bias = self._one_kernel()
        conv = ConvReLU(len(bias), len(bias), 8, stride=2, padding=3)
        conv.load_state_dict({"weight": weight, "bias": bias})
        return conv

    def _one_kernel(self) -> tuple[Tensor, Tensor]:
        weights, biases = zip(*(conv.parameters() for conv in self.convs), strict=True)
        padded = [functional.pad(weight, [(8 - weight.shape[-1]) // 2] * 4) for weight in weights]
        return torch.cat(padded), torch.cat(biases)


@torch.no_grad()
def _in_quarters(conv: ConvReLU) -> nn.Sequential:
    """The branches' one 8×8 kernel as 4×4 ones, whose outputs are then shifted and added.

    Most of its filters are zero outside their centre, so this is half the arithmetic.
    """
    assert conv.bias is not None

    pieces = [
        (number, place, kernel[:, 2 * place[0] :, 2 * place[1] :][:, :4, :4])
        for number, kernel in enumerate(conv.weight)
        for place in (product((0, 2), repeat=2) if kernel[:, 0].any() else [(1, 1)])
    ]
    width = math.ceil(len(pieces) / SIMD_CHANNELS) * SIMD_CHANNELS
    quarters = nn.Conv2d(conv.in_channels, width, 4, stride=2, padding=3, bias=False)
    shift = nn.Conv2d(width, width, 3, groups=width, bias=False)
    add = ConvReLU(width, conv.out_channels, 1)
    add.bias = conv.bias
    for layer in (quarters, shift, add):
        layer.weight.zero_()
    for channel, (number, place, piece) in enumerate(pieces):
        quarters.weight[channel] = piece
        shift.weight[channel, 0, *place] = add.weight[number, channel] = 1
    return nn.Sequential(quarters, shift, add)


class Block(nn.Module):
    """One multi-scale block, which halves the resolution.

    The paper strides only the last 1×1 convolution and so discards three quarters of what the
    block computed. `strided` moves the stride to the branches and the skip: the same function.
    """

    def __init__(self, inputs: int, width: int, strided: bool) -> None:
        super().__init__()
        self.strided = strided
        self.entry = ConvReLU(inputs, width, 1)
        self.branches: nn.Module = ParallelKernels(width, strided)
        self.mix = ConvReLU(width, width, 1)
        self.skip = ConvReLU(inputs, width, 1)
        self.reduce = ConvReLU(width, width, 1, 2 - strided)
        self.entry_norm, self.branch_norm, self.mix_norm, self.skip_norm, self.reduce_norm = (
            nn.BatchNorm2d(width) for _ in range(5)
        )
        self.folded = False

    def forward(self, x: Tensor) -> Tensor:
        branches = self.branches(self.entry_norm(self.entry(x)))
        if self.folded:
            return self.reduce(torch.cat([self.mix(branches), self.skip(x)], 1))
        # Sliced, not strided: oneDNN crashes on the gradient of a strided 1×1 of three channels.
        skipped = self.skip(x[..., ::2, ::2] if self.strided else x)
        mixed = self.mix_norm(self.mix(self.branch_norm(branches)))
        return self.reduce_norm(self.reduce(mixed + self.skip_norm(skipped)))

    def fold(self, readers: Sequence[nn.Conv2d]) -> None:
        """Fold four of the five norms, the last into the `readers` of this block's output."""
        assert isinstance(self.branches, ParallelKernels)
        self.branches = self.branches.folded()
        self.skip.stride = (1 + self.strided,) * 2
        absorb_norm(self.mix, self.branch_norm)
        mix_scale, mix_shift = scale_and_shift(self.mix_norm)
        skip_scale, skip_shift = scale_and_shift(self.skip_norm)
        summing = torch.cat([torch.diag(mix_scale), torch.diag(skip_scale)], 1)
        absorb(self.reduce, summing, mix_shift + skip_shift)
        for reader in readers:
            absorb_norm(reader, self.reduce_norm)
        self.folded = True


class MultiScaleFCN(Network):
    """(batch, size, size, 3) RGB of 0 to 255, black outside the round field of view, to

    - `heat`: logits of blood, a quarter of the size;
    - `scores`: the heat's peak, then the frame's highest and mean redness, as log(R/G).
    """

    colour_matrix: Tensor
    colour_shift: Tensor
    outside: Tensor

    def __init__(self, widths: Sequence[int], size: int, strided: bool = True) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(a, b, strided) for a, b in pairwise([3, *widths]))
        self.sides = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in widths[1:])
        self.label = nn.Conv2d(widths[-1], 2, 1)
        # Brightness, red over green, and green over blue: blood hardly shows in raw channels.
        matrix = torch.tensor([[0.8, 0.8, 0.8], [8.0, -8.0, 0.0], [0.0, 6.0, -6.0]])
        matrix = torch.block_diag(*[matrix] * PIXELS_A_ROW)
        self.register_buffer("colour_matrix", matrix, persistent=False)
        shift = torch.tensor([-2.4 * math.log(100), -3.0, -1.5])  # Mucosa comes out near zero.
        self.register_buffer("colour_shift", shift.repeat(PIXELS_A_ROW), persistent=False)
        axis = torch.linspace(-1, 1, size // HEAT_STRIDE)
        self.register_buffer("outside", axis[:, None].hypot(axis) > 1, persistent=False)

    def forward(self, frames: Tensor) -> Outputs:
        logs = log_light(frames)
        heat = self.heat(logs).masked_fill(self.outside, OUTSIDE_LOGIT)
        return {"heat": heat, "scores": torch.stack([peak(heat), *_redness(logs)], 1)}

    def heat(self, logs: Tensor) -> Tensor:
        """For the `log_light` of frames, or of crops whose side is a multiple of 32."""
        # Neither folded nor in half precision: colour is a small difference of large numbers.
        with torch.autocast(logs.device.type, enabled=False):
            x = functional.linear(
                logs.reshape(-1, 3 * PIXELS_A_ROW), self.colour_matrix, self.colour_shift
            )
        x = x.view(logs.shape).permute(0, 3, 1, 2)
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        features = []
        for block in self.blocks:
            x = block(x)
            features.append(x)
        # The paper's two-way label, as a logit, raises or lowers the whole frame.
        label = self.label(x.mean((2, 3), keepdim=True)).float()
        heat = label[:, 1:] - label[:, :1]
        for side, feature in zip(reversed(self.sides), features[:0:-1], strict=True):
            if heat.shape[-1] > 1:
                heat = functional.interpolate(heat, feature.shape[-2:], mode="bilinear")
            heat = heat + side(feature).float()
        return heat[:, 0]

    def fold(self) -> None:
        blocks = [block for block in self.blocks if isinstance(block, Block)]
        onward = [[block.entry, block.skip] for block in blocks[1:]] + [[self.label]]
        sideways = [[], *([side] for side in self.sides if isinstance(side, nn.Conv2d))]
        for block, readers, sides in zip(blocks, onward, sideways, strict=True):
            block.fold([*readers, *sides])

    def spare_arithmetic(self) -> None:
        for block in self.blocks:
            if isinstance(block.branches, ConvReLU):
                block.branches = _in_quarters(block.branches)


def log_light(frames: Tensor) -> Tensor:
    """Blood multiplies the light, so in logarithms it adds the same on any mucosa."""
    return frames.to(torch.float32, copy=True).add_(DARK_LEVEL - 1).log1p_()  # Quicker than log.


def peak(heat: Tensor) -> Tensor:
    return heat.flatten(1).topk(PEAK_CELLS).values.mean(1)


def _redness(logs: Tensor) -> tuple[Tensor, Tensor]:
    ratios = logs[:, ::2, ::2, 0] - logs[:, ::2, ::2, 1]
    cells = functional.avg_pool2d(ratios[:, None], 2).flatten(1)
    # The top 128th of the square is the top hundredth of the round field.
    return cells.topk(cells.shape[1] // 128).values[:, -1], cells.mean(1)

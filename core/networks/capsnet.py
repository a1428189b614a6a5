"""The capsule networks of Dong, Yan and Qu (nodules) and of Liu, Kou and Li (hearts)."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.networks.capsules import PRIMARY_LENGTH, ClassCapsules, PrimaryCapsules
from core.networks.network import Network, Outputs
from core.networks.views import dihedral_views

Stem = Literal["parallel", "single", "inception", "attention"]
Decoder = Literal["transposed", "dense"]
CLASSES = 2

NODULE_ABLATIONS: dict[str, tuple[Stem, Decoder]] = {
    "A": ("single", "dense"),
    "B": ("single", "transposed"),
    "C": ("parallel", "dense"),
    "D": ("inception", "transposed"),
    "E": ("attention", "transposed"),
}


class SideBySide(nn.Module):
    def __init__(self, *paths: nn.Module) -> None:
        super().__init__()
        self.paths = nn.ModuleList(paths)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([path(x) for path in self.paths], 1)


class SelfAttention(nn.Module):
    """Each position attends to a pooled copy of the map."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, 1, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        keys = functional.avg_pool2d(x, 4).flatten(2).mT
        attended, _ = self.attention(x.flatten(2).mT, keys, keys, need_weights=False)
        return x + attended.mT.reshape(x.shape)


def _stem(kind: Stem, channels: int, width: int, stride: int) -> nn.Sequential:
    """Every kind has the output size of one unpadded 9×9 convolution."""

    def conv(kernel: int, filters: int, *before: nn.Module) -> nn.Sequential:
        crop = nn.ZeroPad2d((kernel - 9) // 2)
        return nn.Sequential(*before, crop, nn.Conv2d(channels, filters, kernel, stride))

    if kind == "parallel":
        paths = [conv(9, width // 2), conv(9, width // 2)]
    elif kind == "inception":
        pooled = conv(1, width // 4, nn.MaxPool2d(3, 1, 1))
        paths = [*(conv(kernel, width // 4) for kernel in (1, 3, 5)), pooled]
    else:
        paths = [conv(9, width)]
    attention = [SelfAttention(width)] if kind == "attention" else []
    return nn.Sequential(SideBySide(*paths), nn.ReLU(inplace=True), *attention)


def _decoder(
    kind: Decoder, latent: int, hidden: Sequence[int], channels: int, size: int
) -> nn.Sequential:
    first, second = hidden
    layers: list[nn.Module] = [nn.Linear(latent, first), nn.ReLU()]
    if kind == "dense":
        layers += [nn.Linear(first, second), nn.ReLU(), nn.Linear(second, channels * size**2)]
        layers += [nn.Unflatten(1, (channels, size, size))]
    else:
        layers += [nn.Linear(first, second * 8 * 8), nn.ReLU(), nn.Unflatten(1, (second, 8, 8))]
        step = size // 16
        layers += [nn.ConvTranspose2d(second, second, 4, 2, 1), nn.ReLU()]
        layers += [nn.ConvTranspose2d(second, channels, 2 * step, step, step // 2)]
    return nn.Sequential(*layers, nn.Sigmoid())


class CapsNet(Network):
    """(batch, channels, size, size) of 0 to 1, to

    - `scores`: the abnormal capsule's length minus the normal one's, averaged over the members
      and over the eight rotations and mirror images;
    - `capsules`: (batch, 2, length) from the first member, the one that `decode` can draw.

    The papers' sizes are `width=256, members=1`.
    """

    def __init__(
        self,
        size: int,
        width: int,
        channels: int = 1,
        length: int = 16,
        stem: Stem = "parallel",
        stem_stride: int = 1,
        decoder: Decoder = "transposed",
        decoder_widths: Sequence[int] = (128, 32),
        members: int = 1,
    ) -> None:
        super().__init__()
        side = ((size - 9) // stem_stride + 1 - 9) // 2 + 1
        self.members = nn.ModuleList(
            nn.Sequential(
                _stem(stem, channels, width, stem_stride),
                PrimaryCapsules(width, width),
                ClassCapsules(side * side * width // PRIMARY_LENGTH, CLASSES, length),
            )
            for _ in range(members)
        )
        self.decoder = _decoder(decoder, CLASSES * length, decoder_widths, channels, size)

    def encode(self, images: Tensor) -> Tensor:
        """(members, batch, 2, length)."""
        centred = (images - 0.4) * 3
        return torch.stack([member(centred) for member in self.members])

    def decode(self, capsules: Tensor, chosen: Tensor) -> Tensor:
        """Draw the image from the capsule that the one-hot `chosen` picks."""
        return self.decoder((capsules * chosen[..., None]).flatten(1))

    def forward(self, images: Tensor) -> Outputs:
        capsules = self.encode(dihedral_views(images)).unflatten(1, (-1, len(images)))
        lengths = capsules.norm(dim=-1).mean((0, 1))
        return {"scores": lengths[:, 1:] - lengths[:, :1], "capsules": capsules[0, 0]}

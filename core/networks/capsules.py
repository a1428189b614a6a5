"""Capsule layers with dynamic routing (Sabour, Frosst and Hinton 2017)."""

import torch
from torch import Tensor, nn

PRIMARY_LENGTH = 8


def squash(vectors: Tensor) -> Tensor:
    """Keep each direction along the last axis, and shrink the length into 0 to 1."""
    squared = vectors.square().sum(-1, keepdim=True)
    return vectors * (squared / (1 + squared) / torch.sqrt(squared + 1e-9))


class PrimaryCapsules(nn.Module):
    """A 9×9 convolution of stride 2, read as capsules of length 8."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, width, 9, 2)

    def forward(self, x: Tensor) -> Tensor:
        features = self.conv(x).permute(0, 2, 3, 1).float()
        return squash(features.reshape(len(x), -1, PRIMARY_LENGTH))


class ClassCapsules(nn.Module):
    """(batch, inputs, 8) to (batch, classes, length), by routing on agreement."""

    def __init__(self, inputs: int, classes: int, length: int, iterations: int = 3) -> None:
        super().__init__()
        self.iterations = iterations
        self.weight = nn.Parameter(torch.randn(classes, inputs, PRIMARY_LENGTH, length) * 0.1)

    def forward(self, primary: Tensor) -> Tensor:
        # The votes (batch × inputs × classes × length) are never formed: both their weighted
        # sum and their agreement are products with the weights, which is far less memory.
        classes, inputs = self.weight.shape[:2]
        # Dividing the sum by √inputs keeps it out of the squash's flat end at any width.
        weight = self.weight.flatten(1, 2) / inputs**0.5
        with torch.autocast(primary.device.type, enabled=False):
            logits = primary.new_zeros(classes, len(primary), inputs)
            for remaining in reversed(range(self.iterations)):
                coupled = logits.softmax(0)[..., None] * primary
                capsules = squash(coupled.flatten(2) @ weight)
                if remaining:
                    echoes = (capsules @ weight.mT).view_as(coupled)
                    logits = logits + (echoes * primary).sum(-1) * inputs**0.5
        return capsules.transpose(0, 1)


def margin_loss(capsules: Tensor, targets: Tensor) -> Tensor:
    """Margins 0.9 and 0.1, λ 0.5. `targets` is (batch, classes) and may be soft."""
    lengths = capsules.norm(dim=-1)
    present = targets * (0.9 - lengths).relu().square()
    absent = (1 - targets) * (lengths - 0.1).relu().square()
    return (present + 0.5 * absent).sum(1).mean()

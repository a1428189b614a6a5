"""Capsule layers with dynamic routing (Sabour, Frosst and Hinton 2017)."""

import torch
from torch import Tensor, nn

PRIMARY_LENGTH = 8


def squash(vectors: Tensor, axis: int = -1) -> Tensor:
    """Keep each vector's direction, and shrink its length into 0 to 1."""
    squared = (vectors * vectors).sum(axis, keepdim=True)
    return vectors * (squared / (1 + squared) / torch.sqrt(squared + 1e-9))


class PrimaryCapsules(nn.Module):
    """A 9×9 convolution of stride 2, read as (batch, 8, capsules)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, width, 9, 2)

    def forward(self, x: Tensor) -> Tensor:
        # The long axis goes last, where it vectorises.
        features = self.conv(x).to(torch.float32, memory_format=torch.contiguous_format)
        return squash(features.reshape(len(x), PRIMARY_LENGTH, -1), 1)


class ClassCapsules(nn.Module):
    """(batch, 8, inputs) to (batch, classes, length), by routing on agreement."""

    def __init__(self, inputs: int, classes: int, length: int, iterations: int = 3) -> None:
        super().__init__()
        self.iterations = iterations
        self.weight = nn.Parameter(torch.randn(classes, length, PRIMARY_LENGTH, inputs) * 0.1)

    def forward(self, primary: Tensor) -> Tensor:
        # The votes (batch × inputs × classes × length) are never formed: both their weighted
        # sum and their agreement are products with the weights, which is far less memory.
        weight = self.weight.flatten(2)
        # Dividing the sum by √inputs keeps it out of the squash's flat end at any width.
        scale = primary.shape[-1] ** -0.5
        with torch.autocast(primary.device.type, enabled=False):
            capsules = squash(primary.flatten(1) @ weight.mT * (scale / len(weight)))
            agreed = torch.zeros_like(capsules)
            for _ in range(self.iterations - 1):
                # The routing logits are linear in the outputs so far, so keep just their sum.
                agreed = agreed + capsules
                logits = ((agreed @ weight).unflatten(2, primary.shape[1:]) * primary).sum(2)
                coupled = logits.softmax(0)[:, :, None] * primary
                capsules = squash(coupled.flatten(2) @ weight.mT * scale)
        return capsules.transpose(0, 1)


def margin_loss(capsules: Tensor, targets: Tensor) -> Tensor:
    """Margins 0.9 and 0.1, λ 0.5. `targets` is (batch, classes) and may be soft."""
    lengths = capsules.norm(dim=-1)
    present = targets * (0.9 - lengths).relu().square()
    absent = (1 - targets) * (lengths - 0.1).relu().square()
    return (present + 0.5 * absent).sum(1).mean()

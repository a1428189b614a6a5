"""The three voting LeNets of Wang et al. 2017."""

import torch
from torch import Tensor, nn

from core.networks.network import Network, Outputs
from core.networks.views import dihedral_views

MEMBERS = ("CT", "PET", "fused")


def _lenet(size: int, width: int, hidden: int) -> nn.Sequential:
    second, side = width * 8 // 3, ((size - 4) // 2 - 4) // 2
    return nn.Sequential(
        *(nn.Conv2d(1, width, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(width, second, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(second * side**2, hidden), nn.ReLU(), nn.Linear(hidden, 2)),
    )


class VotingLeNets(Network):
    """(batch, 3, size, size) of 0 to 1, a channel for each of `MEMBERS`, to

    - `members`: (batch, 3) of 0 to 1, where above a half is a vote for tumour;
    - `scores`: their mean.

    The paper's sizes are `width=6` and a `size` of 28 or 50.
    """

    def __init__(self, size: int, width: int, hidden: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(_lenet(size, width, hidden) for _ in MEMBERS)

    def logits(self, patches: Tensor) -> Tensor:
        """(batch, 3, 2): each member's two outputs, normal and tumour, before the sigmoid."""
        channels = ((patches - 0.3) * 3).split(1, 1)
        pairs = zip(self.members, channels, strict=True)
        return torch.stack([member(channel) for member, channel in pairs], 1).float()

    def forward(self, patches: Tensor) -> Outputs:
        outputs = self.logits(dihedral_views(patches)).unflatten(0, (-1, len(patches))).mean(0)
        members = ((outputs[..., 1] - outputs[..., 0]) / 2).sigmoid()
        return {"members": members, "scores": members.mean(1, keepdim=True)}

"""Networks by the names that cards give them."""

from collections.abc import Callable, Mapping
from typing import Any

from core.networks.bcscnet import BCSCNet
from core.networks.capsnet import CapsNet
from core.networks.lenet import VotingLeNets
from core.networks.multiscale import MultiScaleFCN
from core.networks.network import Network
from core.networks.unet import AnyContrastUNet

NETWORKS: dict[str, Callable[..., Network]] = {
    "bcscnet": BCSCNet,
    "capsnet": CapsNet,
    "multiscale-fcn": MultiScaleFCN,
    "voting-lenets": VotingLeNets,
    "any-contrast-unet": AnyContrastUNet,
}


def build(name: str, options: Mapping[str, Any]) -> Network:
    return NETWORKS[name](**options)

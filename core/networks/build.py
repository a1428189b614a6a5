"""Networks by the names that cards give them."""

from collections.abc import Callable, Mapping
from typing import Any

from core.networks.bcscnet import BCSCNet
from core.networks.capsnet import CapsNet
from core.networks.multiscale import MultiScaleFCN
from core.networks.network import Network

NETWORKS: dict[str, Callable[..., Network]] = {
    "bcscnet": BCSCNet,
    "capsnet": CapsNet,
    "multiscale-fcn": MultiScaleFCN,
}


def build(name: str, options: Mapping[str, Any]) -> Network:
    return NETWORKS[name](**options)

"""Networks to and from safetensors files."""

import safetensors.torch

from core.networks.build import build
from core.networks.network import Network
from core.runtime.cards import Card
from core.runtime.store import ModelError


def to_bytes(network: Network) -> bytes:
    """Parameters as float16. Running statistics stay float32: a variance can underflow."""
    parameters = dict(network.named_parameters())
    return safetensors.torch.save(
        {
            name: (tensor.half() if name in parameters else tensor).cpu().contiguous()
            for name, tensor in network.state_dict().items()
        }
    )


def load_network(card: Card, weights: bytes) -> Network:
    """The float32 network on the CPU."""
    try:
        network = build(card.network, card.options)
        network.load_state_dict(safetensors.torch.load(weights))
    except (KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise ModelError(
            f"The weights of {card.id} do not fit the network that their card names: {error}"
        ) from error
    return network.eval()

"""Writes `invasive` as TorchScript. WSInfer's own Python runs this: current torch cannot trace."""

import json
import sys

import torch

from core.networks.bcscnet import BCSCNet


class AsWSInferFeedsIt(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(images.permute(0, 2, 3, 1) * 255)["logits"]


if __name__ == "__main__":
    path, options, side = sys.argv[1:]
    network = BCSCNet(**json.loads(options)).eval()
    network.load_state_dict(torch.load(path))
    example = torch.rand(2, 3, int(side), int(side))
    # The check would run without gradients, where a dense block takes another route.
    torch.jit.trace(AsWSInferFeedsIt(network), example, check_trace=False).save(path)

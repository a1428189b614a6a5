"""What a capsule network saw, redrawn from its class capsule."""

import numpy as np
import torch

from core.analyses.overlays import LatentSliders, Picture, PicturePanel
from core.networks.capsnet import CapsNet
from core.networks.network import Network

SLIDER_REACH = 0.25


def capsule_overlays(
    network: Network, image: np.ndarray, capsules: np.ndarray, abnormal: bool
) -> tuple[PicturePanel, LatentSliders]:
    """For a (rows, columns) `image` of 0 to 1 and its (2, length) class capsules."""
    assert isinstance(network, CapsNet)
    chosen = torch.tensor([[not abnormal, abnormal]], dtype=torch.float32)

    @torch.inference_mode()
    def render(values: tuple[float, ...]) -> PicturePanel:
        drawn = network.decode(torch.tensor(values).expand(1, 2, -1), chosen)[0, 0].numpy()
        return PicturePanel(
            (
                Picture("Patch", _grey(image)),
                Picture("Reconstruction", _grey(drawn)),
                Picture("Difference", _signed(image - drawn)),
            )
        )

    values = tuple(capsules[int(abnormal)].tolist())
    return render(values), LatentSliders("Capsule dimensions", values, SLIDER_REACH, render)


def _grey(values: np.ndarray) -> np.ndarray:
    return (values[..., None] * np.full(3, 255)).round().astype(np.uint8)


def _signed(difference: np.ndarray) -> np.ndarray:
    """Orange where the patch is brighter than its reconstruction, blue where it is darker."""
    hue = np.where(difference[..., None] > 0, (255, 160, 50), (70, 160, 255))
    return (hue * np.minimum(np.abs(difference) * 2, 1)[..., None]).astype(np.uint8)

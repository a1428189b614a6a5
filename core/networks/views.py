"""Rotated and mirrored copies, for predictions that do not depend on orientation."""

import torch
from torch import Tensor


def dihedral_views(images: Tensor) -> Tensor:
    """Square (batch, channels, rows, columns) as (8 × batch, ...), the originals first."""
    return torch.cat(
        [side.rot90(turns, (2, 3)) for side in (images, images.flip(3)) for turns in range(4)]
    )

"""The heatmap that the reader sees."""

import numpy as np


def heat_map(logits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(frames, rows, columns) of 0 to 1: no place is likelier to show blood than its frame is."""
    return np.minimum(0.5 + 0.5 * np.tanh(logits / 2), probabilities[:, None, None])

"""What the runtime expects of a network."""

from torch import Tensor, nn

Outputs = dict[str, Tensor]


class Network(nn.Module):
    """Maps a batch to named outputs, each with the batch as its first axis.

    A classifier's `scores` are (batch, features), which its card turns into a probability.
    `forward` never waits for the device, so that it can be captured in a CUDA graph.
    """

    def fold(self) -> None:
        """Rewrite the layers, in place, as the same function made faster for inference."""

    def spare_arithmetic(self) -> None:
        """After `fold`, multiply less and pass over memory more: it pays on a CPU in float32."""


class ConvReLU(nn.Conv2d):
    """One module, so that the runtime can run both steps as one kernel."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).relu_()

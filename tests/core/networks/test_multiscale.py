import copy

import pytest
import torch

from core.networks.multiscale import MultiScaleFCN

WIDTHS = [12, 16, 24, 24, 24]


@pytest.fixture
def frames():
    torch.manual_seed(0)
    return torch.randint(0, 256, (3, 64, 64, 3), dtype=torch.uint8)


@pytest.fixture
def network(frames):
    """With norms far from the identity, negative scales among them."""
    network = MultiScaleFCN(WIDTHS, 64).eval().requires_grad_(False)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.normal_()
            module.bias.normal_()
            module.running_mean.normal_()
            module.running_var.uniform_(0.3, 2)
    return network


def test_striding_the_branches_gives_the_papers_function(network, frames):
    as_written = MultiScaleFCN(WIDTHS, 64, strided=False).eval()
    as_written.load_state_dict(network.state_dict())
    torch.testing.assert_close(network(frames), as_written(frames), atol=1e-4, rtol=1e-4)


def test_folding_is_exact_up_to_the_border(network, frames):
    folded = copy.deepcopy(network)
    folded.fold()
    torch.testing.assert_close(folded(frames), network(frames), atol=1e-3, rtol=1e-4)
    folded.spare_arithmetic()
    assert isinstance(folded.blocks[0].branches, torch.nn.Sequential)
    torch.testing.assert_close(folded(frames), network(frames), atol=1e-3, rtol=1e-4)


def test_the_papers_width_has_the_papers_filters():
    block = MultiScaleFCN([192] * 5, 480, strided=False).blocks[1]
    shapes = [tuple(conv.weight.shape) for conv in block.branches.convs]
    assert shapes == [(64, 192, 2, 2), (64, 192, 4, 4), (64, 192, 8, 8)]
    assert (block.reduce.kernel_size, block.reduce.stride) == ((1, 1), (2, 2))

import copy

import pytest
import torch

from core.networks.unet import AnyContrastUNet, ClickUNet, UNet, from_cells, to_cells


@pytest.mark.parametrize("shape", [(2, 3, 4, 6), (2, 3, 4, 6, 8)])
def test_cells_keep_every_value_in_its_place(shape):
    x = torch.rand(shape)
    cells = to_cells(x)
    assert cells.shape[2:] == tuple(side // 2 for side in shape[2:])
    assert torch.equal(cells[:, 0], x[:, 0, *[slice(None, None, 2)] * (len(shape) - 2)])
    assert torch.equal(from_cells(cells), x)


@pytest.mark.parametrize("sides", [(16, 24), (8, 16, 24)])
def test_folding_keeps_the_function(sides):
    torch.manual_seed(0)
    network, x = UNet(len(sides), 2, 3, [4, 6, 8]), torch.randn(2, 2, *sides)
    network(x * 3 + 1)
    folded = copy.deepcopy(network.eval())
    folded.fold()
    assert not any("running_mean" in name for name in folded.state_dict())
    assert network(x)["logits"].shape == (2, 3, *sides)
    torch.testing.assert_close(folded(x), network(x), atol=1e-4, rtol=1e-4)


def test_the_units_of_a_slice_do_not_matter():
    torch.manual_seed(0)
    network, x = AnyContrastUNet(4, [4, 8]).eval(), torch.randint(100, (2, 32, 32)).float()
    torch.testing.assert_close(network(x * 40 + 1000), network(x))
    assert network(torch.zeros(1, 32, 32))["logits"].isfinite().all()


def test_the_click_is_at_the_centre_of_the_block():
    closeness = ClickUNet([4, 8], (8, 16, 16), (2.0, 1.0, 1.0)).closeness
    assert closeness[4, 8, 8] == closeness.max()
    assert closeness[5, 8, 8] == closeness[4, 10, 8]

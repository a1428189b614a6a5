import copy

import torch
from torch.nn import functional

from core.networks.unet import QUANTILES, AnyContrastUNet, UNet, _knots_below, from_cells, to_cells


def test_cells_are_in_the_order_that_the_weights_learned():
    slices, blocks = torch.randn(2, 3, 4, 6), torch.randn(2, 3, 4, 6, 8)
    assert torch.equal(to_cells(slices), functional.pixel_unshuffle(slices, 2))
    assert torch.equal(to_cells(blocks)[:, 8 + 0b110], blocks[:, 1, 1::2, 1::2, ::2])
    assert torch.equal(from_cells(to_cells(blocks)), blocks)


def test_ranks_count_ties_and_the_ends_as_searchsorted_does():
    torch.manual_seed(0)
    knots = torch.randint(40, (3, QUANTILES)).sort().values.float()
    pixels = torch.arange(-1, 42, 0.5).repeat(3, 1)
    assert torch.equal(_knots_below(knots, pixels), torch.searchsorted(knots, pixels))


def test_folding_keeps_the_function():
    torch.manual_seed(0)
    network, x = UNet(2, 3, [4, 6, 8]), torch.randn(2, 2, 16, 24)
    network(x * 3 + 1)
    folded = copy.deepcopy(network.eval())
    folded.fold()
    assert not any("running_mean" in name for name in folded.state_dict())
    assert network(x)["logits"].shape == (2, 3, 16, 24)
    torch.testing.assert_close(folded(x), network(x), atol=1e-4, rtol=1e-4)


def test_the_units_of_a_slice_do_not_matter():
    torch.manual_seed(0)
    network, x = AnyContrastUNet(4, [4, 8]).eval(), torch.randint(100, (2, 32, 32)).float()
    torch.testing.assert_close(network(x * 40 + 1000), network(x))
    assert network(torch.zeros(1, 32, 32))["logits"].isfinite().all()

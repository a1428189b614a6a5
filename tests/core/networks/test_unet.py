import copy

import torch

from core.networks.unet import AnyContrastUNet, UNet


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

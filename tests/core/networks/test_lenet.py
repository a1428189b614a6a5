import pytest
import torch

from core.networks.lenet import VotingLeNets


@pytest.mark.parametrize("size", [28, 50])
def test_each_member_sees_its_own_image_in_any_orientation(size):
    torch.manual_seed(0)
    network, patches = VotingLeNets(size, 6, 120), torch.rand(2, 3, size, size)
    members = network(patches)["members"]
    torch.testing.assert_close(network(patches.mT.flip(2))["members"], members)
    patches[:, 1] = 1
    assert (network(patches)["members"] != members).tolist() == [[False, True, False]] * 2


def test_the_filters_are_the_papers():
    first, second = (m for m in VotingLeNets(28, 6, 120).members[0] if hasattr(m, "out_channels"))
    assert (first.weight.shape, second.weight.shape) == ((6, 1, 5, 5), (16, 6, 5, 5))

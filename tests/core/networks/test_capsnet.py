import pytest
import torch

from core.networks.capsnet import NODULE_ABLATIONS, CapsNet
from core.networks.capsules import ClassCapsules, margin_loss, squash


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_routing_equals_the_textbook_loop_over_votes():
    layer, primary = ClassCapsules(25, 2, 16), squash(torch.randn(4, 8, 25) * 3, 1)
    votes = torch.einsum("bki,jdki->bijd", primary, layer.weight)
    logits = torch.zeros(4, 25, 2)
    for _ in range(3):
        expected = squash((logits.softmax(2)[..., None] * votes).sum(1) / 5)
        logits = logits + (votes * expected[:, None]).sum(-1)
    torch.testing.assert_close(layer(primary), expected)


def test_margin_loss_by_hand():
    capsules = torch.tensor([[[0.3, 0.4], [0.0, 0.6]]])
    loss = margin_loss(capsules, torch.tensor([[0.0, 1.0]]))
    assert loss.item() == pytest.approx(0.3**2 + 0.5 * 0.4**2)


@pytest.mark.parametrize(
    ("stem", "decoder"), [("parallel", "transposed"), *NODULE_ABLATIONS.values()]
)
def test_every_variant_scores_and_reconstructs(stem, decoder):
    network = CapsNet(64, 8, stem=stem, decoder=decoder).eval()
    outputs = network(torch.rand(2, 1, 64, 64))
    assert outputs["scores"].shape == (2, 1)
    assert outputs["capsules"].shape == (2, 2, 16)
    assert network.decode(outputs["capsules"], torch.eye(2)).shape == (2, 1, 64, 64)


def test_the_score_ignores_quarter_turns_and_mirroring():
    network, image = CapsNet(64, 8, members=2).eval(), torch.rand(1, 1, 64, 64)
    turned = image.rot90(1, (2, 3)).flip(2)
    torch.testing.assert_close(network(turned)["scores"], network(image)["scores"])

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from core.networks.bcscnet import BCSCNet, Gate

SMALL = {"blocks": (2, 3), "growth": 8}


def scrambled(**options):
    torch.manual_seed(0)
    network = BCSCNet(**SMALL | options).eval()
    for module in network.modules():
        if isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=0.3)
        if isinstance(module, nn.BatchNorm2d):
            for values in (module.weight, module.bias, module.running_mean):
                nn.init.normal_(values)
            nn.init.uniform_(module.running_var, 0.5, 2)
            module.weight.data[:2] = torch.tensor([0, 1e-8])
    return network


def images(size=32):
    return torch.randint(256, (3, size, size, 3), dtype=torch.uint8)


@pytest.mark.parametrize(("variant", "gates"), [("densenet", 0), ("I", 3), ("II", 58), ("III", 61)])
def test_variants_have_the_papers_gates(variant, gates):
    with torch.device("meta"):
        network = BCSCNet(variant=variant)
    assert sum(isinstance(module, Gate) for module in network.modules()) == gates


def test_without_gates_it_is_the_size_of_densenet_121():
    with torch.device("meta"):
        network = BCSCNet(variant="densenet", classes=1000)
    assert sum(parameter.numel() for parameter in network.parameters()) == 7_978_856


def test_a_new_gate_changes_nothing():
    x = torch.randn(2, 32, 5, 5)
    assert torch.equal(Gate(32)(x), x)


@pytest.mark.parametrize(("stride", "pooling"), [(1, "max"), (2, "average"), (4, "max")])
def test_folding_keeps_the_function(stride, pooling):
    network, batch = scrambled(stride=stride, pooling=pooling), images()
    expected, folded = network(batch), copy.deepcopy(network)
    with torch.no_grad():
        folded.fold()
        actual = folded(batch)
    assert expected["activation"].shape == (3, 16 // stride, 16 // stride)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-4)


def test_the_activation_map_averages_to_the_score():
    outputs = scrambled()(images())
    torch.testing.assert_close(outputs["activation"].mean((1, 2)), outputs["scores"][:, 0])


def test_eight_classes_score_the_malignant_half():
    outputs = scrambled(classes=8)(images())
    malignant = outputs["logits"].softmax(1)[:, 4:].sum(1)
    torch.testing.assert_close(outputs["scores"][:, 0].sigmoid(), malignant)


def test_it_computes_what_the_densenet_it_starts_from_does():
    torch.manual_seed(0)
    weights = {}

    def conv(x, name, outputs, kernel, stride=1):
        weight = torch.randn(outputs, x.shape[1], kernel, kernel) / kernel / x.shape[1] ** 0.5
        weights[f"features.{name}.weight"] = weight
        return functional.conv2d(x, weight, None, stride, kernel // 2)

    def norm(x, name):
        values = torch.rand(4, x.shape[1]) + torch.tensor([[-0.5], [0.5], [0.5], [-0.5]])
        for part, value in zip(
            ("running_mean", "running_var", "weight", "bias"), values, strict=True
        ):
            weights[f"features.{name}.{part}"] = value
        return functional.batch_norm(x, *values).relu()

    network, batch = BCSCNet(**SMALL).eval(), images()
    x = ((batch - network.mean) / network.spread).permute(0, 3, 1, 2)
    x = functional.max_pool2d(norm(conv(x, "conv0", 16, 7, 2), "norm0"), 3, 2, 1)
    for block, layers in enumerate(SMALL["blocks"], 1):
        for layer in range(1, layers + 1):
            name = f"denseblock{block}.denselayer{layer}"
            narrow = norm(conv(norm(x, f"{name}.norm1"), f"{name}.conv1", 32, 1), f"{name}.norm2")
            x = torch.cat([x, conv(narrow, f"{name}.conv2", 8, 3)], 1)
        expected = norm(x, f"transition{block}.norm")
        x = functional.avg_pool2d(conv(expected, f"transition{block}.conv", x.shape[1] // 2, 1), 2)
    network.start_from(weights)
    torch.testing.assert_close(network.features(batch), expected, atol=1e-4, rtol=1e-4)


def test_frozen_blocks_do_not_learn():
    network = scrambled()
    network.freeze(1)
    before = copy.deepcopy(network.state_dict())
    network.train()(images())["scores"].sum().backward()
    torch.optim.SGD(network.parameters(), 0.1).step()
    changed = {k for k, v in network.state_dict().items() if not torch.equal(v, before[k])}
    assert "transitions.1.conv.weight" in changed
    assert not any(name.startswith(("stem", "blocks.1")) for name in changed)

import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

from core import RESOURCES
from scripts.installer.licences import take_inventory
from scripts.installer.notices import notices
from scripts.installer.without_cuda import without_cuda

TORCH = distribution("torch")
PACKAGES = Path(str(TORCH.locate_file("")))
pytestmark = pytest.mark.skipif(
    not (PACKAGES / "torch/lib/libtorch_cuda.so").exists(), reason="not Linux's CUDA build of torch"
)
TRAINING = """
import torch
torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Dropout())
optimiser = torch.optim.AdamW(network.parameters(), fused=True)
for _ in range(3):
    network(torch.randn(2, 1, 8, 8)).square().mean().backward()
    optimiser.step()
print(network[0].weight.flatten().tolist())
"""
WITHOUT_A_GPU = """
assert not torch.cuda.is_available() and not torch.distributed.is_available()
with open("/proc/self/maps") as maps:
    assert "/nvidia/" not in maps.read()
"""


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    patterns = "torch/lib/*.so*", "nvidia/*/lib/*.so*"
    files = [file for pattern in patterns for file in PACKAGES.glob(pattern)]
    found = [(str(file.relative_to(PACKAGES)), str(file), "BINARY") for file in files]
    links = [(Path(name).name, name, "SYMLINK") for name, _, _ in found if "nvidia" in name]
    return without_cuda(found + links, tmp_path_factory.mktemp("work"))


def python(code, *options, **environment):
    command = sys.executable, *options, "-W", "error", "-c", code
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_torch_trains_to_the_same_weights_without_its_gpu_libraries(entries, tmp_path):
    (tmp_path / "torch" / "lib").mkdir(parents=True)
    for name, source, _ in entries:
        (tmp_path / name).symlink_to(source)
    for path in (*PACKAGES.iterdir(), *(PACKAGES / "torch").iterdir()):
        link = tmp_path / path.relative_to(PACKAGES)
        if not link.exists() and path not in (PACKAGES / "nvidia", PACKAGES / "cuda"):
            link.symlink_to(path)
    hook = (RESOURCES / "installer" / "cpu_torch.py").read_text()
    slim = python(hook + TRAINING + WITHOUT_A_GPU, "-S", PYTHONPATH=str(tmp_path))
    assert (slim.returncode, slim.stderr) == (0, "")
    assert slim.stdout == python(TRAINING).stdout


def test_the_stand_ins_are_small_and_are_not_taken_for_nvidias(entries):
    inventory = take_inventory(entries, [TORCH])
    assert (inventory.problems, inventory.edition) == (set(), "cpu")
    assert {"libtorch_cuda.so", "libcudart.so.13"} <= inventory.stand_ins
    made = [Path(source) for _, source, _ in entries if Path(source).name in inventory.stand_ins]
    assert sum(file.stat().st_size for file in made) < 500_000
    text = notices(inventory)
    assert "are Capsight's own" in text and "LicenseRef-NVIDIA" not in text

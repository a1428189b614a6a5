import numpy as np
import pytest
import torch

from core.errors import CapsightError
from core.networks.network import Network
from core.runtime import engine as engine_module
from core.runtime.device import Device, choose_device
from core.runtime.engine import Engine
from core.runtime.prefetch import prefetched
from core.runtime.runners import Runner

INPUTS = np.arange(100, dtype=np.float32)[:, None]
CPU = Device("cpu", "CPU", torch.float32)


class Doubler(Network):
    def __init__(self, most=1000):
        super().__init__()
        self.most = most

    def forward(self, batch):
        if len(batch) > self.most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return {"scores": batch * 2}


def test_batches_shrink_until_they_fit():
    engine = Engine(Doubler(most=5), CPU)
    np.testing.assert_array_equal(engine(INPUTS)["scores"], INPUTS * 2)
    assert engine.batch_size([1]) == 4


def test_a_cpu_without_memory_for_one_input_says_so():
    with pytest.raises(CapsightError, match="out of memory"):
        Engine(Doubler(most=0), CPU)(INPUTS)


@pytest.mark.parametrize("fault", ["lost", "overflow"])
def test_the_cpu_finishes_when_the_gpu_fails_midway(monkeypatch, fault):
    def gpu(batch):
        if batch[0, 0] < 64:
            return {"scores": batch * 2}
        if fault == "overflow":
            return {"scores": batch * np.inf}
        raise RuntimeError("CUDA error: unspecified launch failure")

    gpu.batch_values = 32
    monkeypatch.setattr(engine_module, "MAX_BATCH", 32)
    monkeypatch.setattr(
        engine_module, "runner_for", lambda net, on: gpu if on.type == "cuda" else Runner(net, on)
    )
    heard = []
    engine = Engine(
        Doubler(), Device("cuda", "GPU", torch.float16), lambda *told: heard.append(told)
    )
    np.testing.assert_array_equal(engine(INPUTS)["scores"], INPUTS * 2)
    [(device, notice)] = heard
    assert device.type == "cpu"
    assert "GPU failed" in notice


def test_half_precision_is_never_emulated(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert choose_device("cpu").description == "CPU, float32"


def test_a_named_device_that_is_absent_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(CapsightError, match="no CUDA device"):
        choose_device("cuda")


def test_prefetching_keeps_the_order_and_passes_errors_on():
    coming = prefetched(1 / number for number in (1, 2, 0))
    assert [next(coming), next(coming)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(coming)

"""Runs first in Linux's CPU edition, whose torch has lost its GPU code (see without_cuda.py).

torch learns what it was built with from these names, and so starts neither CUDA nor
`torch.distributed`. They are changed as it is imported, which is later than this and may be never.
"""

import sys

ABSENT = ("_cuda_getDeviceCount", "_c10d_init", "_rpc_init", "_dist_autograd_init")


class CpuTorch:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name.startswith("torch.") and (extension := sys.modules.get("torch._C")):
            vars(extension).update(_has_cuda=False, _has_cudnn=False)
            for function in ABSENT:
                vars(extension).pop(function, None)


sys.meta_path.insert(0, CpuTorch)

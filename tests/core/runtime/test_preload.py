import subprocess
import sys

import pytest

CHECK = """
import sys
from pathlib import Path
from core.runtime.preload import before_torch
before_torch()
print("libtorch_cpu" in Path("/proc/self/maps").read_text(), "torch" in sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_large_library_is_loaded_before_torch_is_imported():
    assert subprocess.check_output([sys.executable, "-c", CHECK], text=True) == "True False\n"

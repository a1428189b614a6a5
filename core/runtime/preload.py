"""Loading torch's native libraries so that a window in the same process keeps running."""

import ctypes
import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path


def _library_folder() -> Path:
    spec = importlib.util.find_spec("torch")
    assert spec and spec.origin
    return Path(spec.origin).parent / "lib"


def before_qt() -> None:
    """On Windows, torch's small core library can fail to initialise once Qt has been loaded."""
    if sys.platform == "win32":
        with suppress(OSError):  # `import torch` will report it, and the viewer works without.
            ctypes.CDLL(str(_library_folder() / "c10.dll"))


def before_torch() -> None:
    """Load the large libraries without the interpreter's lock, which `import` would hold.

    Failures are left for the import to report. On Windows torch does the same by itself.
    """
    if sys.platform == "win32" or "torch" in sys.modules:
        return
    dlopen = ctypes.CDLL(None).dlopen  # As a foreign function it runs unlocked.
    dlopen.argtypes, dlopen.restype = (ctypes.c_char_p, ctypes.c_int), ctypes.c_void_p
    suffix = ".dylib" if sys.platform == "darwin" else ".so"
    folder = _library_folder()
    for name, scope in (("libtorch_global_deps", os.RTLD_GLOBAL), ("libtorch", os.RTLD_LOCAL)):
        dlopen(os.fsencode(folder / (name + suffix)), os.RTLD_NOW | scope)

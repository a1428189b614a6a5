# PyInstaller's recipe for dist/capsight: the window, the command line and the weights in one
# folder. It bundles the installed torch, so build the CPU edition beside torch's CPU build.
import re
from pathlib import Path

from PyInstaller.utils.hooks import collect_dynamic_libs, collect_submodules

ROOT = Path(SPECPATH)
LAUNCHERS = ROOT / "resources" / "installer"

# Swept in by other packages' optional imports. readline and Qt's virtual keyboard are GPL.
UNWANTED_MODULES = [
    *("readline", "tkinter", "setuptools", "pytest", "_pytest", "hypothesis", "mypy"),
    *("onnx", "onnxruntime", "onnxscript", "onnx_ir", "transformers", "matplotlib", "IPython"),
]
UNWANTED_FILES = re.compile(
    r"libreadline|virtualkeyboard|torch/(test|include|share)/|torch/bin/(?!torch_shm_manager)",
    re.IGNORECASE,
)

analysis = Analysis(
    [LAUNCHERS / "capsight.py", LAUNCHERS / "capsight_cli.py"],
    pathex=[ROOT],
    # Loaded through ctypes or by name, where PyInstaller cannot see them.
    binaries=collect_dynamic_libs("openslide_bin", search_patterns=["libopenslide*"]),
    hiddenimports=[
        *collect_submodules("imagecodecs"),
        *collect_submodules("pydicom.pixels"),
        *collect_submodules("core"),
        *collect_submodules("gui"),
    ],
    datas=[(ROOT / "weights", "weights"), (ROOT / "resources", "resources"), (ROOT / "LICENSE", ".")],
    excludes=UNWANTED_MODULES,
)
archive = PYZ(analysis.pure)


def program(name, launcher, console):
    others = {"capsight", "capsight_cli"} - {launcher}
    scripts = [script for script in analysis.scripts if script[0] not in others]
    return EXE(archive, scripts, exclude_binaries=True, name=name, console=console)


def wanted(files):
    return [file for file in files if not UNWANTED_FILES.search(Path(file[0]).as_posix())]


COLLECT(
    program("capsight", "capsight", console=False),
    program("capsight-cli", "capsight_cli", console=True),
    wanted(analysis.binaries),
    wanted(analysis.datas),
    name="capsight",
)

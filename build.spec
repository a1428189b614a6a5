# PyInstaller's recipe for dist/capsight: the window, the command line and the weights in one
# folder. For the CUDA edition: pyinstaller build.spec -- --edition cuda
import argparse
import json
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules

ROOT = Path(SPECPATH)
LAUNCHERS = ROOT / "resources" / "installer"
ICON = None if sys.platform == "linux" else str(ROOT / "resources" / "icons" / "capsight.png")
sys.path.insert(0, SPECPATH)

from core import __version__
from scripts.installer import file_types, pruning
from scripts.installer.without_cuda import GPU_MODULES, without_cuda

parser = argparse.ArgumentParser()
parser.add_argument("--edition", choices=("cpu", "cuda"), default="cpu")
# Elsewhere, the torch that is installed decides.
DROP_CUDA = parser.parse_args().edition == "cpu" and sys.platform == "linux"

analysis = Analysis(
    [LAUNCHERS / "capsight.py", LAUNCHERS / "capsight_cli.py"],
    pathex=[ROOT],
    # Loaded through ctypes or by name, where PyInstaller cannot see them.
    binaries=collect_dynamic_libs("openslide_bin", search_patterns=["libopenslide*"]),
    hiddenimports=[
        *(f"imagecodecs._{name}" for name in ("shared", "shared_cython", *pruning.CODECS)),
        *collect_submodules("pydicom.pixels"),
        *(f"scipy.{name}" for name in ("fft", "ndimage", "special")),
        *(collect_submodules("win32ctypes") if sys.platform == "win32" else ()),  # The keyring.
        *collect_submodules("core"),
        *collect_submodules("gui"),
    ],
    datas=[
        *collect_data_files("highdicom"),
        (ROOT / "weights", "weights"),
        (ROOT / "resources" / "theme.qss", "resources"),
        *((ROOT / "resources" / name, f"resources/{name}") for name in ("icons", "report")),
        (ROOT / "LICENSE", "."),
    ],
    hooksconfig={"matplotlib": {"backends": "Agg"}},
    excludes=[*pruning.UNWANTED_MODULES, *(GPU_MODULES if DROP_CUDA else ())],
    runtime_hooks=[str(LAUNCHERS / "cpu_torch.py")] if DROP_CUDA else [],
    # Each program would hold its own archive of the modules, which xz cannot shrink: 117 MB.
    noarchive=True,
)
archive = PYZ(analysis.pure)
files = pruning.with_pythons_own_libraries(analysis.binaries) + analysis.datas
if DROP_CUDA:
    files = without_cuda(files, Path(workpath))
files = pruning.with_bytecode_cached(pruning.pruned(files))


def program(name, without, **options):
    # matplotlib's hook, meant for one-file builds, would list the fonts anew at every run.
    without = {*without, "pyi_rth_mplconfig"}
    scripts = [script for script in analysis.scripts if script[0] not in without]
    return EXE(archive, scripts, exclude_binaries=True, name=name, icon=ICON, upx=False, **options)


folder = COLLECT(
    # macOS hands a double-clicked file over as an event, which this turns into an argument.
    program("capsight", {"capsight_cli"}, console=False, argv_emulation=sys.platform == "darwin"),
    # That hook loads Qt, which slows every later import and needs a desktop's libraries.
    program("capsight-cli", {"capsight", "pyi_rth_pyside6"}, console=True),
    files,
    name="capsight",
    upx=False,
)
if sys.platform == "linux":
    pruning.strip_symbols(Path(folder.name) / "_internal")

BUNDLE(  # Does nothing except on macOS.
    folder,
    name="Capsight.app",
    icon=ICON,
    bundle_identifier="org.capsight.Capsight",
    version=__version__,
    info_plist={
        "CFBundleExecutable": "capsight",
        "LSBackgroundOnly": False,  # PyInstaller takes it from the last program, the command line.
        "NSHighResolutionCapable": True,
        "CFBundleDocumentTypes": file_types.for_macos(),
    },
)

# Where everything came from, for the licence check.
modules = analysis.pure + analysis._modules_outside_pyz + analysis.scripts
origins = [entry for entry in files + modules if entry[2] != "SYMLINK"]
(Path(workpath) / "origins.json").write_text(json.dumps(origins, default=str), encoding="utf-8")

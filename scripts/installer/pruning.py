"""How `build.spec` slims what PyInstaller collects."""

import re
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import cache_from_source
from pathlib import Path, PurePath

type Entry = tuple[str, str, str]
"""PyInstaller's name in the bundle, source and kind. A link's source is its target's name."""

CODECS = ("deflate", "imcd", "jpeg", "jpeg2k", "jpegls", "jpegsof3", "jpegxl")
"""The modules of imagecodecs that are called. It loads each by name, on first use."""

UNWANTED_MODULES = [
    *("readline", "tkinter", "curses", "setuptools", "pytest", "_pytest", "hypothesis", "mypy"),
    *("onnx", "onnxruntime", "onnxscript", "onnx_ir", "transformers", "kernels", "tokenizers"),
    *("IPython", "triton", "PySide6.QtNetwork", "PIL.AvifImagePlugin"),
    *("google", "hf_xet", "jpeg_ls", "ml_dtypes", "psutil", "py", "dask", "distributed"),
    *("ndv", "vispy", "qtpy", "OpenGL", "tornado"),
    *("torch.testing._internal.common_methods_invocations", "torch.testing._internal.opinfo"),
    *("torch.testing._internal.generated", "torch._inductor.fx_passes"),
]
"""Swept in by other packages' optional imports. readline is GPL."""

_UNWANTED_FILES = re.compile(
    r"""
    torch/(test/|include/|share/|bin/(?!torch_shm_manager))
    | torch/lib/lib(\w+_test|aoti_custom_ops|backend_with_compiler|gfortran)\.
    | matplotlib/mpl-data/(sample_data/|images/|fonts/(afm|pdfcorefonts)/)
    | cv2/data/.*\.xml | pydicom/data/charset_files/
    | (hypothesis|pytest|pyjpegls)-[^/]+\.dist-info/
    | PySide6/(Qt/)?translations/
    | PySide6/(Qt/)?plugins/(?!
        iconengines/ | styles/ | xcbglintegrations/ | wayland-(decoration-client|shell-integration)/
        | imageformats/(lib)?q(svg|jpeg|ico)\.
        | platforms/(lib)?q(xcb|wayland|offscreen|minimal|windows|cocoa)\.
        | platforminputcontexts/lib(compose|ibus)  # The third, the virtual keyboard, is GPL.
        | platformthemes/libqxdgdesktopportal
    )
    """,
    re.VERBOSE,
)
_OF_EVERY_DESKTOP = re.compile(
    r"lib(stdc\+\+|gcc_s|X11|X11-xcb|xcb|fontconfig|freetype|dbus-1|g(lib|thread)-2\.0)\.so"
)
"""The system's copies must be used: its drivers, fonts and settings are made for them."""
_ONLY_IF_LINKED = re.compile(r"(PySide6/Qt/lib/|(?!libpython))[^/]+\.so[.\d]*")
_STRIPPED = (
    *("torch/lib/*.so", "libpython*", "**/lib-dynload/*.so"),
    *("cryptography/**/*.so", "kiwisolver/*.so", "yaml/*.so"),
)
"""Stripping breaks some libraries that wheels have patched, OpenBLAS among them."""


def linked_by(library: str | Path) -> list[str]:
    """The names of the libraries that an ELF file needs."""
    headers = subprocess.run(["objdump", "-p", library], capture_output=True, text=True).stdout
    return re.findall(r"^\s+NEEDED\s+(\S+)", headers, re.MULTILINE)


def pruned(entries: Iterable[Entry]) -> list[Entry]:
    named = {PurePath(entry[0]).as_posix(): entry for entry in entries}
    kept = {name: entry for name, entry in named.items() if not _UNWANTED_FILES.match(name)}
    if sys.platform == "linux":
        kept = _without_unlinked(kept)
    gone = named.keys() - kept.keys()
    return [entry for entry in kept.values() if not (entry[2] == "SYMLINK" and entry[1] in gone)]


def _without_unlinked(files: dict[str, Entry]) -> dict[str, Entry]:
    """An unwanted plug-in takes its libraries with it, as Qt's GTK theme takes all of GTK."""
    optional = {
        PurePath(name).name: name
        for name, (_, _, kind) in files.items()
        if kind == "BINARY" and _ONLY_IF_LINKED.fullmatch(name)
    }
    unlinked = set(optional.values())
    pending = [
        source
        for name, (_, source, kind) in files.items()
        if kind in ("BINARY", "EXTENSION") and name not in unlinked
    ]
    while pending:
        for library in linked_by(pending.pop()):
            if (name := optional.get(library)) in unlinked and not _OF_EVERY_DESKTOP.match(library):
                unlinked.remove(name)
                pending.append(files[name][1])
    return {name: entry for name, entry in files.items() if name not in unlinked}


def with_pythons_own_libraries(entries: list[Entry]) -> list[Entry]:
    """PyInstaller takes the first copy that it meets, and the system's may be too old."""
    folder = Path(sys.base_prefix, "lib")
    return [
        (name, str(folder / name), kind)
        if kind == "BINARY" and (folder / name).is_file()
        else (name, source, kind)
        for name, source, kind in entries
    ]


def with_bytecode_cached(entries: list[Entry]) -> list[Entry]:
    """torch reads its own source. Beside a source, Python looks for bytecode only in its cache."""
    names = {name for name, _, _ in entries}
    return [
        (cache_from_source(name[:-1]), source, kind)
        if name.endswith(".pyc") and name[:-1] in names
        else (name, source, kind)
        for name, source, kind in entries
    ]


def strip_symbols(contents: Path) -> None:
    libraries = [file for pattern in _STRIPPED for file in contents.glob(pattern)]
    subprocess.run(["strip", "--strip-unneeded", *libraries], check=True)

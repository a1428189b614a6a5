"""Who made each bundled file, and whether its licence allows Capsight to carry it."""

import mmap
import re
import sysconfig
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from importlib.metadata import Distribution
from pathlib import Path

from core import RESOURCES
from scripts.installer.pruning import Entry
from scripts.installer.without_cuda import STAND_INS

REVIEWED = RESOURCES / "installer" / "reviewed.toml"
_OWN = ("core", "gui", "weights", "resources", "build", "LICENSE")
_GPL = re.compile(r"(?<!L)GPL|(?<!Lesser )(?<!Library )General Public", re.IGNORECASE)
_EXCEPTIONS = ("WITH GCC-exception-3.1", "WITH Bootloader-exception")
_LIBRARY = re.compile(r"(?:lib)?(.+?)(?:-[0-9a-f]{8,32})*(?:\.\d+)*\.(?:so[.\d]*|dll|dylib)")
_GPL_FFMPEG = b"license: GPL version"
"""FFmpeg's files have the same names under either licence, but each states its own."""


@dataclass
class Inventory:
    packages: set[Distribution] = field(default_factory=set)
    libraries: dict[Path, str] = field(default_factory=dict)
    """The licence of each native library, by the file that was copied."""
    stand_ins: set[str] = field(default_factory=set)
    """The names of the libraries that the build made itself."""
    problems: set[str] = field(default_factory=set)

    @property
    def edition(self) -> str:
        return "cuda" if any("torch_cuda" in file.name for file in self.libraries) else "cpu"


def is_gpl(licence: str) -> bool:
    """Whether an SPDX expression, or a licence's name, leaves no choice but the GPL or AGPL."""
    while inner := re.search(r"\(([^()]*)\)", licence):
        licence = licence.replace(inner[0], " GPL " if is_gpl(inner[1]) else " ")
    return all(
        any(_GPL.search(term) and not term.endswith(_EXCEPTIONS) for term in choice.split(" AND "))
        for choice in licence.split(" OR ")
    )


def package_licence(package: Distribution) -> str:
    expression, free_text, classifiers = (
        "\n".join(package.metadata.get_all(name) or ())
        for name in ("License-Expression", "License", "Classifier")
    )
    if stated := _reviewed()["packages"].get(package.name) or expression:
        return stated
    names = re.findall(r"^License .*:: (.+)$", classifiers, re.MULTILINE)
    # The rest of the free text may be the licences of tools, and "OR LATER" is no choice.
    first_line = free_text.strip().partition("\n")[0]
    if first_line not in ("", "UNKNOWN") and (not names or _GPL.search(first_line)):
        names.append(first_line.replace(" OR LATER", " or later"))
    return " AND ".join(names)


def library_licence(file_name: str) -> str:
    """Empty for a library that has not been reviewed."""
    match = _LIBRARY.fullmatch(file_name.lower())
    name = match[1] if match else file_name.lower()
    for licence, patterns in _reviewed()["libraries"].items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            return licence
    return ""


def take_inventory(entries: Iterable[Entry], installed: Iterable[Distribution]) -> Inventory:
    owners = {
        _true_path(package.locate_file(file)): package
        for package in installed
        if package.name != "capsight"
        for file in package.files or ()
    }
    found = Inventory()
    for name, source, kind in entries:
        if source in (None, "-"):  # A namespace package has no file.
            continue
        file = _true_path(source)
        if package := owners.get(file):
            found.packages.add(package)
        if file.parent.name == STAND_INS and not package:
            found.stand_ins.add(file.name)
        elif kind != "EXTENSION" and _LIBRARY.fullmatch(file.name.lower()):
            found.libraries[file] = library_licence(file.name)
            _judge(found, name, found.libraries[file])
        elif not package and not _is_ours_or_pythons(file):
            _judge(found, name, "")
        if kind in ("BINARY", "EXTENSION") and _contains(file, _GPL_FFMPEG):
            _judge(found, name, "GPL, by its own statement")
        if any(fnmatchcase(file.name, pattern) for pattern in _reviewed()["gpl-files"]):
            _judge(found, name, "GPL")
    for package in found.packages:
        _judge(found, f"The package {package.name}", package_licence(package))
    for file, licence in found.libraries.items():
        if "NVIDIA" in licence and found.edition == "cpu":
            found.problems.add(f"{file.name} is NVIDIA's, and this is the CPU edition.")
    return found


def _true_path(file: object) -> Path:
    """Folders may be links, as lib64 is. The file keeps the name by which it is loaded."""
    path = Path(str(file))
    return path.parent.resolve() / path.name


def _judge(found: Inventory, name: str, licence: str) -> None:
    if not licence:
        found.problems.add(f"{name} has no known licence: review it in {REVIEWED.name}.")
    elif is_gpl(licence):
        found.problems.add(f"{name} is under {licence}.")


def _is_ours_or_pythons(file: Path) -> bool:
    if {"site-packages", "dist-packages"} & set(file.parts):
        return False
    standard = Path(sysconfig.get_path("stdlib")).resolve()
    folders = standard, standard.parent / "DLLs", *(RESOURCES.parent / name for name in _OWN)
    return any(file.is_relative_to(folder) for folder in folders)


def _contains(file: Path, text: bytes) -> bool:
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(text) >= 0


@cache
def _reviewed() -> dict:
    return tomllib.loads(REVIEWED.read_text(encoding="utf-8"))

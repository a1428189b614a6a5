"""The text of THIRD-PARTY-NOTICES.txt."""

import platform
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from importlib.metadata import Distribution
from pathlib import Path

from core import BUNDLED_WEIGHTS, RESOURCES, __version__
from core.runtime.store import ModelStore
from scripts.installer.licences import Inventory, package_licence

_NOTICE_FILE = re.compile(r"(licen[cs]e|copying|notice|patents)(?!.*\.pyc?$)", re.IGNORECASE)
_OPENING = f"""\
Capsight {__version__} is under the Apache License 2.0, which is in _internal/LICENSE. It carries
the work of others that is named below, under their own terms.

Every library under the LGPL is a separate file in _internal. You may replace it with your own
build, and may reverse-engineer Capsight to debug such a change. Each package's source is at the
address given with it, and Debian's and Ubuntu's at sources.debian.org and packages.ubuntu.com.
The GPL's text appears because the LGPL and the GCC and bootloader exceptions build on it, and
because packages also give the terms of parts that are not included.
"""
_STAND_INS = """\
This edition has torch without its GPU libraries. The files below bear those libraries' names, but
are Capsight's own and hold none of their code: they only let torch load.
"""


def notices(inventory: Inventory) -> str:
    rule = "=" * 79
    sections = (f"\n{rule}\n{title}\n{rule}\n{text}\n" for title, text in _sections(inventory))
    return _OPENING + "".join(sections)


def _sections(inventory: Inventory) -> Iterator[tuple[str, str]]:
    store = ModelStore(BUNDLED_WEIGHTS)
    for card in sorted(BUNDLED_WEIGHTS.glob("*.json")):
        about = store.card(card.stem).about
        yield f"Weights: {card.stem}", f"{about.data}\n\n{about.licence}"
    yield "The report's font", _read(RESOURCES / "report" / "NOTICE.txt")
    libraries = sorted({f"{file.name}: {terms}" for file, terms in inventory.libraries.items()})
    yield "Native libraries", "\n".join(libraries)
    if inventory.stand_ins:
        yield "Stand-ins", "\n".join([_STAND_INS, *sorted(inventory.stand_ins)])
    standard = Path(sysconfig.get_path("stdlib"))
    texts = (folder / "LICENSE.txt" for folder in (standard, standard.parent))
    yield f"Python {platform.python_version()}", _read(next(filter(Path.exists, texts)))
    for package in sorted(inventory.packages, key=lambda package: package.name.lower()):
        yield f"{package.name} {package.version}", _package_notice(package)
    for name in sorted(_system_packages(inventory)):
        terms = _read(Path("/usr/share/doc", name, "copyright"))
        yield f"{name}, as the system's package states its terms", terms
    for file in sorted((RESOURCES / "installer" / "licences").iterdir()):
        yield file.stem, _read(file)


def _package_notice(package: Distribution) -> str:
    address = f"https://pypi.org/project/{package.name}/{package.version}/"
    files = (file for file in package.files or () if _NOTICE_FILE.match(file.name))
    texts = {_read(Path(str(package.locate_file(file)))): file for file in files}
    parts = (f"\n--- {file}\n{text}" for text, file in texts.items())
    return "\n".join([package_licence(package), address, *parts])


def _system_packages(inventory: Inventory) -> set[str]:
    if not shutil.which("dpkg-query"):
        return set()
    # A Python may bring its own builds of these libraries, without their terms.
    files = (file for file in inventory.libraries if "site-packages" not in file.parts)
    patterns = [f"*/{sysconfig.get_config_var('MULTIARCH')}/{file.name}" for file in files]
    owners = subprocess.run(["dpkg-query", "--search", *patterns], capture_output=True, text=True)
    return {line.partition(":")[0] for line in owners.stdout.splitlines()}


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")

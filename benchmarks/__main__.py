"""One table of every benchmark. Each section has a process of its own, and may fail alone."""

import argparse
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.harness import HEADER, IS_LINUX, ROOT, table_line

SECTIONS = {
    "networks": "Networks",
    "commands": "The command line, from start to exit",
    "window": "The window, from launch",
    "reading": "Reading volumes",
    "viewing": "Viewing volumes: a frame, 95th percentile",
    "lung": "Lung nodules",
    "pet": "PET/CT",
    "cardiac": "Heart",
    "capsule": "A capsule study",
    "browsing": "Browsing a slide",
    "slides": "Analysing a slide",
    "reviewing": "Review",
    "reporting": "Reports",
    "interchange": "DICOM and NIfTI results",
    "archive": "An archive",
    "cohort": "Cohorts",
}
PAGE = ROOT / "docs" / "performance.md"


def hardware() -> str:
    from core.runtime.device import choose_device

    named = IS_LINUX and re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = os.process_cpu_count()
    return (
        f"Hardware: {cores} cores of {named[1] if named else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}. Networks run on: {choose_device().description}."
    )


def section(name: str) -> Iterator[str]:
    yield table_line(f"**{SECTIONS[name]}** (`{name}`)")
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8") as child:
        yield from (line.rstrip() for line in child.stdout if line.rstrip() not in HEADER)
    if child.returncode:
        yield table_line("The rest of this section", "**Failed**")


def rewritten(page: str, machine: str, measured: dict[str, str]) -> str:
    """The page with these sections in its table. The others keep their rows."""
    table = re.search(re.escape(HEADER) + r"\n(\|.*\n)*", page)
    kept = re.finditer(r"^\| \*\*.*\(`(\w+)`\).*\n(\| (?!\*\*).*\n)*", table[0], re.MULTILINE)
    sections = {one[1]: one[0] for one in kept} | measured
    body = "".join(sections.get(name, "") for name in SECTIONS)
    page = f"{page[: table.start()]}{HEADER}\n{body}{page[table.end() :]}"
    return re.sub(r"^Hardware: .*", lambda _: machine, page, flags=re.MULTILINE)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: {' '.join(SECTIONS)}")
    parser.add_argument("--write", action="store_true", help=f"also put the rows in {PAGE.name}")
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    print(machine := hardware(), HEADER, sep="\n\n", flush=True)
    failed = False
    for name in options.sections or SECTIONS:
        lines = ""
        for line in section(name):
            print(line, flush=True)
            lines += line + "\n"
        failed |= "**Failed**" in lines
        if options.write:
            PAGE.write_text(rewritten(PAGE.read_text("utf-8"), machine, {name: lines}), "utf-8")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

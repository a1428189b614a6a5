"""Linux's CPU edition from PyPI's torch, which is built for CUDA and does not load without it.

The GPU's libraries are left out. Each one that the rest links to is replaced by a few kilobytes
that define the symbols wanted from it, so that torch loads. Its CPU code is untouched.
`resources/installer/cpu_torch.py` keeps torch from calling them.
"""

import re
import subprocess
from collections import defaultdict
from pathlib import Path, PurePath

from scripts.installer.pruning import Entry, linked_by

STAND_INS = "stand-ins"
GPU_MODULES = [
    *("cuda", "nvidia", "torch._vendor.quack", "torch._inductor.kernel"),
    *(f"torch.distributed.{name}" for name in ("checkpoint", "elastic", "fsdp", "pipelining")),
    *("torch.distributed.tensor", "torch.testing._internal.distributed"),
]
_GPU_FILES = re.compile(
    r"""
    (cuda|nvidia)[/_]
    | torch/lib/lib(torch_cuda|torch_nvshmem|caffe2_nvrtc)
    | torch/(_nccl_ep\.|_vendor/quack/|_inductor/kernel/)
    """,
    re.VERBOSE,
)
_OF_THE_CPP_LIBRARY = ("_ZSt", "_ZNSt", "_ZNKSt")
"""NVIDIA's libraries export copies of these, but the system's are still there."""
_PREAMBLE = r"""
#include <stdio.h>
#include <stdlib.h>
#define REFUSE fprintf(stderr, "The CPU edition has no GPU code for %s.\n", __func__), abort()
extern const void *_ZTVN10__cxxabiv117__class_type_infoE[];
"""
_DEFINITIONS = {
    # torch uses these as it is imported: the names of classes, and a slot for a callback.
    r"^_ZTI": 'const void *NAME[] = {_ZTVN10__cxxabiv117__class_type_infoE + 2, "NAME" + 4};',
    r"get_gil_checker": "void *NAME(void) { static void *slot[8]; return slot; }",
    # The rest of its C++ needs a GPU first, and has no error code to return.
    r"^_Z": "void NAME(void) { REFUSE; }",
    r"GetError(Name|String)": 'const char *NAME(void) { return "no GPU in this edition"; }',
    r"": "int NAME(void) { return 100; /* cudaErrorNoDevice */ }",
}
"""The C for a symbol, by the first pattern that is found in its name."""


def without_cuda(entries: list[Entry], work: Path) -> list[Entry]:
    """`entries` less the GPU's files, plus their stand-ins, which are compiled under `work`."""
    gone = {name for name, _, _ in entries if _GPU_FILES.match(name)}
    kept = [entry for entry in entries if gone.isdisjoint(entry[:2])]  # Links go with their files.
    originals = {PurePath(name).name: source for name, source, _ in entries if name in gone}
    users = [source for name, source, _ in kept if re.fullmatch(r"torch/lib/[^/]+\.so", name)]
    linked = {library for user in users for library in linked_by(user)}
    wanted = _symbols(users, "--undefined-only")
    folder = work / STAND_INS
    folder.mkdir(parents=True, exist_ok=True)
    for library in sorted(linked & originals.keys()):
        behind = (originals.keys() - linked).intersection(linked_by(originals[library]))
        offered = _symbols([originals[name] for name in (library, *behind)], "--defined-only")
        _compile(folder / library, wanted & offered)
        kept.append((f"torch/lib/{library}", str(folder / library), "BINARY"))
    return kept


def _symbols(libraries: list[str], which: str) -> set[str]:
    """Each is NAME or NAME@VERSION."""
    table = subprocess.check_output(["nm", "--dynamic", "--just-symbols", which, *libraries])
    symbols = table.decode().replace("@@", "@").split()
    return {symbol for symbol in symbols if not symbol.startswith(_OF_THE_CPP_LIBRARY)}


def _compile(library: Path, symbols: set[str]) -> None:
    code, versions = [_PREAMBLE], defaultdict[str, str](str)
    for name, _, version in (symbol.partition("@") for symbol in sorted(symbols)):
        definition = next(c for pattern, c in _DEFINITIONS.items() if re.search(pattern, name))
        code.append(definition.replace("NAME", name))
        versions[version] += f"{name}; "
    script = library.with_suffix(".versions")
    script.write_text("\n".join(f"{version} {{ {names}}};" for version, names in versions.items()))
    linker = f"-Wl,-soname,{library.name},--version-script,{script}"
    command = ["gcc", "-shared", "-fPIC", linker, "-o", str(library), "-x", "c", "-"]
    subprocess.run(command, input="\n".join(code), text=True, check=True)

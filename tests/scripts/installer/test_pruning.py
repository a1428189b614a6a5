import re
import sys

import pytest

from core import RESOURCES
from scripts.installer import pruning


@pytest.mark.skipif(sys.platform != "linux", reason="only ELF files are followed")
def test_a_dropped_plugin_takes_the_libraries_that_nothing_else_needs(monkeypatch):
    plugins = "PySide6/Qt/plugins"
    links = {
        f"{plugins}/platforms/libqxcb.so": ["libxcb-cursor.so.0", "libfontconfig.so.1"],
        f"{plugins}/platformthemes/libqgtk3.so": ["libgtk-3.so.0", "libxcb-cursor.so.0"],
        f"{plugins}/platforminputcontexts/libqtvirtualkeyboardplugin.so": ["libQt6Qml.so.6"],
        "PySide6/Qt/lib/libQt6Qml.so.6": [],
        "libgtk-3.so.0": [],
        "libxcb-cursor.so.0": ["libxcb-image.so.0"],
        "libxcb-image.so.0": [],
        "libfontconfig.so.1": [],
        "libpython3.14.so.1.0": [],
    }
    monkeypatch.setattr(pruning, "linked_by", links.get)
    entries = [(name, name, "BINARY") for name in links]
    entries.append(("libQt6Qml.so.6", "PySide6/Qt/lib/libQt6Qml.so.6", "SYMLINK"))
    assert [name for name, _, _ in pruning.pruned(entries)] == [
        f"{plugins}/platforms/libqxcb.so",
        "libxcb-cursor.so.0",
        "libxcb-image.so.0",
        "libpython3.14.so.1.0",
    ]


def test_pythons_own_copy_of_a_library_is_preferred(monkeypatch, tmp_path):
    own = tmp_path / "lib" / "libexpat.so.1"
    own.parent.mkdir()
    own.touch()
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    entries = [(name, f"/lib/{name}", "BINARY") for name in (own.name, "libxcb.so.1")]
    sources = [source for _, source, _ in pruning.with_pythons_own_libraries(entries)]
    assert sources == [str(own), "/lib/libxcb.so.1"]


def test_bytecode_beside_its_source_moves_to_where_python_looks():
    entries = [(name, "", "DATA") for name in ("torch/a.py", "torch/a.pyc", "core/b.pyc")]
    assert [name for name, _, _ in pruning.with_bytecode_cached(entries)] == [
        "torch/a.py",
        f"torch/__pycache__/a.{sys.implementation.cache_tag}.pyc",
        "core/b.pyc",
    ]


def test_every_codec_that_the_source_calls_is_bundled():
    from imagecodecs.imagecodecs import _ATTRIBUTES

    source = "".join(file.read_text() for file in (RESOURCES.parent / "core").rglob("*.py"))
    called = re.findall(r"imagecodecs(?:\.| import )(\w+_\w+)", source)
    modules = {_ATTRIBUTES[name].lstrip("_") for name in called}
    assert len(modules) > 3 and modules <= set(pruning.CODECS)

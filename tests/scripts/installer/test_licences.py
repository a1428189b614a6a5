import json
import subprocess
import sys
from importlib.metadata import PathDistribution, distribution

import pytest

from core import RESOURCES
from scripts.installer.licences import is_gpl, take_inventory
from scripts.installer.notices import notices


@pytest.fixture
def package(tmp_path):
    """Makes an installed package with these lines of metadata, which owns these files."""

    def package(about, files):
        info = tmp_path / "codec-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: codec\nVersion: 1.0\n{about}\n")
        (info / "RECORD").write_text("".join(f"{name},,\n" for name in files))
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        return PathDistribution(info)

    return package


@pytest.mark.parametrize(
    ("licence", "expected"),
    [
        ("GPL-3.0-or-later", True),
        ("AGPL-3.0-only", True),
        ("MIT AND GPL-2.0-only", True),
        ("MIT AND (GPL-2.0-only OR GPL-3.0-only)", True),
        ("(MIT OR Apache-2.0) AND GPL-2.0-only", True),
        ("GPL-2.0-only WITH Classpath-exception-2.0", True),
        ("GNU General Public License v3 (GPLv3)", True),
        ("GNU Affero General Public License", True),
        ("GNU Lesser General Public License v3 (LGPLv3)", False),
        ("LGPL-3.0-only OR GPL-2.0-only OR GPL-3.0-only", False),
        ("LGPL-2.1-only AND (BSD-3-Clause OR GPL-2.0-only)", False),
        ("GPL-3.0-or-later WITH GCC-exception-3.1", False),
        ("GPL-2.0-or-later WITH Bootloader-exception", False),
    ],
)
def test_the_gpl_counts_unless_there_is_a_choice_or_an_exception(licence, expected):
    assert is_gpl(licence) is expected


@pytest.mark.parametrize(
    ("about", "problem"),
    [
        ("License-Expression: GPL-3.0-only", "is under GPL-3.0-only"),
        ("Classifier: License :: OSI Approved :: GNU General Public License (GPL)", "is under GNU"),
        ("License: GNU GPL V2 OR LATER", "is under GNU"),
        ("License: GPLv3\nClassifier: License :: OSI Approved", "GPLv3"),
        ("License: UNKNOWN", "has no known licence"),
    ],
)
def test_a_gpl_package_is_refused_only_if_it_is_bundled(package, tmp_path, about, problem):
    installed = [package(about, {"codec.py": b""})]
    entries = [("codec", str(tmp_path / "codec.py"), "PYMODULE")]
    [found] = take_inventory(entries, installed).problems
    assert found.startswith("The package codec") and problem in found
    assert not take_inventory([], installed).problems


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("libx264-0a1b2c3d.so.165", b"ELF", "is under GPL"),
        ("libx265.215.dylib", b"Mach-O", "is under GPL"),
        ("Qt6VirtualKeyboard.dll", b"PE", "is under GPL"),
        ("DarkGardenMK.pfb", b"a font", "is under GPL"),
        ("libavcodec-0a1b2c3d.so.63", b"libavcodec license: GPL version 2", "its own statement"),
        ("libnovel-0a1b2c3d.so.1", b"ELF", "has no known licence"),
        ("libavcodec-0a1b2c3d.so.63", b"libavcodec license: LGPL version 2.1", None),
        ("libgfortran-040039e1-0352e75f.so.5.0.0", b"ELF", None),
    ],
)
def test_a_permissive_wheel_does_not_vouch_for_what_it_carries(
    package, tmp_path, name, content, problem
):
    installed = [package("License-Expression: MIT", {name: content})]
    problems = take_inventory([(name, str(tmp_path / name), "BINARY")], installed).problems
    assert [problem in found for found in problems] == ([True] if problem else [])


def test_only_the_cuda_edition_may_carry_nvidias_libraries(package, tmp_path):
    files = {"libcudart.so.13": b"ELF", "libtorch_cuda.so": b"ELF"}
    installed = [package("License-Expression: MIT", files)]
    entries = [(name, str(tmp_path / name), "BINARY") for name in files]
    both = take_inventory(entries, installed)
    assert (both.edition, both.problems) == ("cuda", set())
    [problem] = take_inventory(entries[:1], installed).problems
    assert "libcudart.so.13 is NVIDIA's" in problem


def test_a_module_from_nowhere_is_refused(tmp_path):
    assert take_inventory([("stray", str(tmp_path / "stray.py"), "PYMODULE")], []).problems


def test_a_gpl_library_from_the_system_fails_the_build_before_anything_is_packed(tmp_path):
    library, work = tmp_path / "libreadline.so.8", tmp_path / "build" / "build"
    library.write_bytes(b"ELF")
    work.mkdir(parents=True)
    (tmp_path / "dist" / "capsight").mkdir(parents=True)
    (work / "origins.json").write_text(json.dumps([(library.name, str(library), "BINARY")]))
    ran = subprocess.run(
        [sys.executable, "-m", "scripts.installer"],
        cwd=tmp_path,
        env={"PYTHONPATH": str(RESOURCES.parent)},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 1
    assert "libreadline.so.8 is under GPL-3.0-only" in ran.stderr
    assert [file.name for file in (tmp_path / "dist").rglob("*")] == ["capsight"]


def test_the_notices_give_the_terms_of_packages_weights_and_the_font():
    pillow = distribution("pillow")
    entries = [("PIL.Image", str(pillow.locate_file("PIL/Image.py")), "PYMODULE")]
    text = notices(take_inventory(entries, [pillow]))
    for expected in ("Secret Labs AB", "WCEBleedGen", "WenQuanYi", "PYTHON SOFTWARE FOUNDATION"):
        assert expected in text

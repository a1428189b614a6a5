"""`python -m scripts.installer`, after PyInstaller and with the same Python."""

import json
import platform
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

from core import RESOURCES, __version__
from core.errors import CapsightError
from scripts.installer import debian, file_types
from scripts.installer.licences import take_inventory
from scripts.installer.notices import notices

LARGEST_CPU_EDITION_MB = 350
NOTICES = "THIRD-PARTY-NOTICES.txt"


def build(root: Path) -> list[Path]:
    """Check and pack what PyInstaller left in `root`'s build and dist. Returns the installers."""
    origins = json.loads((root / "build" / "build" / "origins.json").read_text(encoding="utf-8"))
    inventory = take_inventory(origins, distributions())
    if inventory.problems:
        raise CapsightError("\n".join(sorted(inventory.problems)))
    bundle = root / "dist" / "capsight"
    (bundle / NOTICES).write_text(notices(inventory), encoding="utf-8")
    edition = inventory.edition
    name = f"capsight-{__version__}-{edition}-{platform.system()}-{platform.machine()}".lower()
    pack = {"linux": _for_linux, "win32": _for_windows, "darwin": _for_macos}[sys.platform]
    installers = pack(bundle, edition, name)
    for file in installers:
        if edition == "cpu" and (size_mb := file.stat().st_size / 1e6) > LARGEST_CPU_EDITION_MB:
            raise CapsightError(f"{file} has {size_mb:.0f} MB, over {LARGEST_CPU_EDITION_MB}.")
    return installers


def _for_linux(bundle: Path, edition: str, name: str) -> list[Path]:
    deb, archive = (bundle.with_name(name + suffix) for suffix in (".deb", ".tar.xz"))
    debian.write_deb(bundle, edition, deb)
    options = "--owner=0", "--group=0", "--sort=name", "-I", f"xz -T0 -{debian.XZ_LEVEL}"
    subprocess.run(["tar", *options, "-cf", archive, "-C", bundle.parent, bundle.name], check=True)
    return [deb, archive]


def _for_windows(bundle: Path, edition: str, name: str) -> list[Path]:
    root = bundle.parent.parent
    (root / "build" / "file-types.iss").write_text(file_types.for_windows(), encoding="utf-8")
    defines = f"/DVersion={__version__}", f"/DEdition={edition.upper()}", f"/DRoot={root}"
    recipe = RESOURCES / "installer" / "capsight.iss"
    subprocess.run(["iscc", "/Q", *defines, f"/O{bundle.parent}", f"/F{name}", recipe], check=True)
    return [bundle.with_name(f"{name}.exe")]


def _for_macos(bundle: Path, edition: str, name: str) -> list[Path]:
    image = bundle.with_name(f"{name}.dmg")
    with tempfile.TemporaryDirectory(dir=bundle.parent) as scratch:
        app = Path(scratch) / "Capsight.app"
        subprocess.run(["ditto", bundle.with_name(app.name), app], check=True)
        shutil.copy(bundle / NOTICES, app / "Contents" / "Resources")
        subprocess.run(["codesign", "--force", "--sign", "-", app], check=True)  # It has changed.
        (app.parent / "Applications").symlink_to("/Applications")
        options = "-volname", "Capsight", "-format", "ULMO", "-ov"
        subprocess.run(["hdiutil", "create", *options, "-srcfolder", scratch, image], check=True)
    return [image]


if __name__ == "__main__":
    try:
        for installer in build(Path.cwd()):
            print(f"{installer}: {installer.stat().st_size / 1e6:.0f} MB")
    except CapsightError as error:
        sys.exit(f"The installer is not fit to ship.\n{error}")

"""`capsight-cli selftest`."""

import os
import tempfile
from pathlib import Path

import typer

from core.cli.common import DeviceOption, tell
from core.runtime.runtime import Runtime


def selftest(device: DeviceOption = "auto") -> None:
    """Check this installation: its decoders, readers and models, on generated studies."""
    from core.phantoms.checks import checks

    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CAPSIGHT_CACHE_DIR"] = folder  # Remembered scores would test nothing.
        for name, check in checks(Path(folder), Runtime(device=device, on_notice=tell)):
            try:
                typer.echo(f"ok      {name}: {check()}")
            except Exception as error:  # A broken bundle can fail in any way; report them all.
                typer.echo(f"FAILED  {name}: {type(error).__name__}: {error}")
                failed += 1
    typer.echo(f"{failed} checks failed." if failed else "All checks passed.")
    raise typer.Exit(1 if failed else 0)

"""Every model through `capsight-cli analyze`, from the checkout and from the installed build."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks import studies
from benchmarks.harness import (
    CLI,
    INSTALLED,
    NOT_BUILT,
    SAMPLES,
    Row,
    measure_command,
    private_folders,
    report,
    skipped,
    timed,
)


def analysed(program: Path, job: studies.Job, prefix: str) -> Row:
    formats = [word for name in job.formats for word in ("--format", name)]
    with private_folders() as out:
        cost = measure_command(program, "analyze", job.path, "--out", out, *job.options, *formats)
        results = json.loads((out / "findings.json").read_bytes())["results"]
    assert any(result["status"] == "ok" for result in results), results
    extras = f", with {', '.join(job.formats)}" if job.formats else ""
    return timed(prefix + job.title + extras, cost, target=job.target_ms)


def program_rows(program: Path, prefix: str = "") -> Iterator[Row]:
    for name, folder in (("133", SAMPLES / "chest-ct"), ("1,300", studies.chest_ct(1300))):
        cost = measure_command(program, "info", folder, "--stats")
        yield timed(f"{prefix}`info --stats`, {name} slices", cost)
    yield from (analysed(program, job, prefix) for job in studies.jobs())


def rows() -> Iterator[Row | str]:
    yield from program_rows(CLI)
    if INSTALLED.exists():
        yield from program_rows(INSTALLED / "capsight-cli", "Installed: ")
    else:
        yield skipped("The installed build", NOT_BUILT)


if __name__ == "__main__":
    report(rows)

import sys
from types import SimpleNamespace

import pytest

from core.cli.main import main


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `capsight-cli` in this process."""

    def cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["capsight-cli", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return cli

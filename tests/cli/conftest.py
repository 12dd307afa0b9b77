import json
from typing import NamedTuple

import pytest

from swiftmargin._cli import main


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


class CommandRunner:
    """Runs a command line in this process."""

    def __init__(self, capture):
        self._capture = capture

    def run(self, line):
        status = main(line.split())
        return CommandResult(status, *self._capture.readouterr())

    def __call__(self, line):
        result = self.run(line)
        assert result.status == 0, result.err
        return result.out

    def run_json(self, line):
        return json.loads(self(f"{line} --json"), parse_constant=pytest.fail)

    def run_failing(self, line):
        status, _, err = self.run(line)
        assert status == 1
        assert err.startswith("swiftmargin: error: ")
        assert err.count("\n") == 1
        return err


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    return CommandRunner(capsys)

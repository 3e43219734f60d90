import pytest

from bayessim.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs in an empty folder, and gives the exit status, the output and the messages."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([*map(str, arguments)])
        return ending.value.code, *capsys.readouterr()

    return call

import pytest

from inspector.cli import main


@pytest.fixture
def command(capsys):
    """Runs a command line, and gives its exit status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run

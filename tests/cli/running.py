from typer.testing import CliRunner

from scoreimg.cli import app

QUICK = ["--pixel", "20mas", "--size", "32", "--samples", "2", "--steps", "8"]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def assert_refused(result, cause):
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr

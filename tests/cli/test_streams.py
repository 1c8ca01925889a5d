import os
import sys
from contextlib import redirect_stderr, redirect_stdout

from radjax.cli import runtime
from radjax.cli.main import main
from radjax.output.progress import create_progress_bar


def test_main_continues_after_broken_pipe_on_both_streams(monkeypatch, tmp_path):
    def generate(config, output, **_):
        print("progress", file=sys.stderr, flush=True)
        print("a user's module", flush=True)
        (tmp_path / output).touch()
        return 1

    monkeypatch.setattr(runtime, "configure", lambda: None)
    monkeypatch.setattr("radjax.commands.generate.generate", generate)
    read_end, write_end = os.pipe()
    os.close(read_end)
    with (
        os.fdopen(write_end, "w") as stdout,
        os.fdopen(os.dup(write_end), "w") as stderr,
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        assert main(["generate", "--config=quick", "--output=a.npz"]) == 0
    assert (tmp_path / "a.npz").exists()


def test_progress_escapes_description():
    with create_progress_bar("a\x1b[2J", total=1, unit="rows") as meter:
        assert str(meter).startswith(r"a\x1b[2J")

import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_names_the_python_version_to_install(tmp_path, monkeypatch):
    for name in ("PYTHON", "MAKEFLAGS"):
        monkeypatch.delenv(name, raising=False)
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    result = subprocess.run(["make", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert result.stderr.startswith("python3.99 was not found; install Python 3.99")
    assert not (tmp_path / ".venv").exists()

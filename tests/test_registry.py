import subprocess
import sys
from pathlib import Path

import pytest

from radjax import InputError, config, registry

CONFIG_TEMPLATE = """
from radjax import config, registry

@registry.models.register({!r})
def custom(): ...

def get_config():
    return config.load("quick")
"""


def test_register_rejects_builtin_name_before_builtins_are_imported():
    code = "from radjax import registry; registry.waveforms.register('LFM')(dict)"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    class_name = registry.waveforms["LFM"].__qualname__
    assert f"the waveform 'LFM' is already registered by {class_name} in" in process.stderr


def test_register_allows_reexecution_but_rejects_name_from_another_file(isolated_registries):
    for name in ("first.py", "second.py"):
        Path(name).write_text(CONFIG_TEMPLATE.format("custom"))
    config.load("first.py")
    config.load(Path("first.py").resolve())
    with pytest.raises(InputError, match=r"already registered by custom in .*first\.py"):
        config.load("second.py")
    assert registry.models["custom"].__code__.co_filename.endswith("first.py")

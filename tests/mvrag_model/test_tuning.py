import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.reference import TINY_MVRAG


def test_only_a_program_that_opts_in_has_its_process_changed(saved):
    command = [sys.executable, "-m", "tests.support.process_state", saved, TINY_MVRAG / "checkpoint"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    changes = json.loads(subprocess.check_output(command, env=environment, timeout=300))
    assert changes == {
        "importing": [],
        "loading": [],
        "generating": [],
        "tuned": ["allocator", "collector", "linear layers", "warnings"],
        "afterwards": ["allocator"],
    }

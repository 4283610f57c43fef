"""The suite's own rule that an unexpected skip fails the run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXPECTED = """
import pytest

@pytest.mark.parametrize("reason", [
    "gsplat needs a CUDA GPU",
    "the shared samples are absent; set MVRAG_SHARED",
    "needs Linux, for /proc",
    "mounting a small disk needs root",
    "the CPU tuning needs Linux and MKL",
    "chromium is not on PATH",
    "node cannot find the npm package gltf-validator; install it and set NODE_PATH",
])
def test_skips(reason):
    pytest.skip(reason)

@pytest.mark.xfail
def test_fails():
    assert False
"""
UNEXPECTED = """
import pytest

def test_in_the_body():
    pytest.skip("flaky")

@pytest.mark.skipif(True, reason="later")
def test_by_a_mark():
    assert True
"""


def run(folder, source, *options, **variables):
    """The exit status, and the counts of the summary."""
    (folder / "test_it.py").write_text(source)
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | variables
    environment |= {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "xdist.plugin", "-p", "tests.support.skips", *options]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
    return result.returncode, result.stdout.splitlines()[-1].partition(" in ")[0]


def test_the_rule_holds_in_this_suite(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("tests.support.skips")


def test_a_missing_tool_is_expected_only_outside_ci(tmp_path):
    assert run(tmp_path, EXPECTED) == (0, "7 skipped, 1 xfailed")
    assert run(tmp_path, EXPECTED, CI="1") == (1, "2 failed, 5 skipped, 1 xfailed")


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_any_other_skip_fails_the_run(tmp_path, options):
    assert run(tmp_path, UNEXPECTED, *options) == (1, "1 failed, 1 error")
    status, counts = run(tmp_path, "import pytest\npytest.importorskip('no_such_module')", *options)
    assert status and counts == "1 error"

"""A skip whose reason is not expected is a failure, so that no test can stop running unnoticed."""

import os
import re

import pytest

# What a machine may lack for good: hardware, a platform, a privilege, and other people's files.
ALWAYS_EXPECTED = (r"needs (a CUDA GPU|gsplat|Linux|MKL|root)\b", r"^the shared samples are absent")
# What a developer may not have installed, but CI must.
EXPECTED_OUTSIDE_CI = (r"^chromium is not on PATH", r"cannot find the npm package gltf-validator")


def fail_if_unexpected(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        expected = ALWAYS_EXPECTED if "CI" in os.environ else ALWAYS_EXPECTED + EXPECTED_OUTSIDE_CI
        if not any(re.search(pattern, reason) for pattern in expected):
            report.outcome = "failed"
            report.longrepr = f"Unexpected skip: {reason}. Provide what it needs, or list it in tests/support/skips.py"
    return report


# Outermost, so that pytest has already told an expected failure from a skip.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_unexpected((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_unexpected((yield))

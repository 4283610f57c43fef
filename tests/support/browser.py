"""Headless Chromium, for the tests of pages."""

import shutil

import pytest

# Without these, Chromium calls home as it starts.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# What lies beyond the window's sides, or beyond those of a box that scrolls.
CUT_OFF = """[...document.querySelectorAll("body *")]
    .filter(one => one.getBoundingClientRect().right > innerWidth
        || (one.matches(".scroll") && one.scrollWidth > one.clientWidth))
    .map(one => one.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    """One per module: while Playwright runs, its event loop keeps asyncio.run from working in other tests."""
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("chromium is not on PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=FLAGS) as chromium,
    ):
        yield chromium


@pytest.fixture
def page(browser):
    """An offline page. The test fails if the page throws, logs an error or asks for anything on the network."""
    problems = []
    with browser.new_context(offline=True, has_touch=True, viewport={"width": 800, "height": 600}) as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("http") and problems.append(request.url))
        yield page
    assert not problems

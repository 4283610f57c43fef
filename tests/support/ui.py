"""Dagster's UI on a site, driven in a browser."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote

import dagster as dg
from playwright.sync_api import Page, expect

from tests.support.site import Site, answers, free_port, wait_for

PATIENCE = 120_000


@dataclass
class UI:
    site: Site
    port: int
    page: Page
    instance: dg.DagsterInstance

    def open(self, path):
        self.page.goto(f"http://127.0.0.1:{self.port}{path}")

    def wait(self, condition):
        # The page's requests are routed only while Playwright is the one waiting.
        return wait_for(lambda: self.page.wait_for_timeout(300) or condition())

    def shows(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible(timeout=PATIENCE)

    def ended(self, run_id):
        self.wait(lambda: self.instance.get_run_by_id(run_id).is_finished)
        return self.instance.get_run_by_id(run_id)

    def _click_to_run(self, button):
        before = self.instance.get_runs_count()
        self.page.get_by_role("button", name=button).first.click()
        self.wait(lambda: self.instance.get_runs_count() > before)
        return self.ended(self.instance.get_runs(limit=1)[0].run_id)

    def materialize(self, asset):
        self.open(f"/assets/{asset}")
        return self._click_to_run("Materialize")

    def launch(self, job, settings):
        text = quote(f"resources: {{project: {{config: {{{settings}}}}}}}")
        self.open(f"/locations/pipelines.definitions/jobs/{job}/playground/setup?config={text}")
        return self._click_to_run(re.compile("Launch Run|Materialize", re.IGNORECASE))

    def follow_report_link(self, asset):
        self.open(f"/assets/{asset}")
        run_id = self.instance.get_latest_materialization_event(dg.AssetKey(asset)).run_id
        self.page.goto(self.page.locator(f"a[href*='{run_id}/latest']").first.get_attribute("href"))


@contextmanager
def opened_ui(site, browser):
    port = free_port()
    with (
        site.started("ui", "--port", port),
        browser.new_context(viewport={"width": 1500, "height": 1400}) as context,
        dg.DagsterInstance.from_config(str(site.root / "work/dagster")) as instance,
    ):
        context.set_default_timeout(PATIENCE)
        context.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        wait_for(lambda: answers(port))
        yield UI(site, port, context.new_page(), instance)

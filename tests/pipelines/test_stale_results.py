import shutil

import dagster as dg
from playwright.sync_api import expect

from tests.support.site import answers, free_port, wait_for

PATIENCE = 120_000


def test_a_lone_report_after_a_held_out_concept_is_removed_says_what_to_launch(site, browser):
    case = next(case for case in site.workspace.read_manifest("benchmark").items if case.facts["split"] == "unseen")
    shutil.rmtree(site.root / "photos" / case.facts["caption"])
    (site.root / "objects" / f"{case.facts['caption']}.glb").unlink()
    site.call("run", "multiview_shards", "class_shards")
    port = free_port()
    with (
        site.started("ui", "--port", port),
        browser.new_context(viewport={"width": 1500, "height": 1400}) as context,
        dg.DagsterInstance.from_config(str(site.root / "work/dagster")) as instance,
    ):
        context.set_default_timeout(PATIENCE)
        context.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        wait_for(lambda: answers(port))
        page, before = context.new_page(), instance.get_runs_count()
        page.goto(f"http://127.0.0.1:{port}/assets/eval_report")
        page.get_by_role("button", name="Materialize").first.click()
        # The page's requests are routed only while Playwright is the one waiting.
        wait_for(lambda: page.wait_for_timeout(300) or instance.get_runs_count() > before)
        page.goto(f"http://127.0.0.1:{port}/runs/{instance.get_runs(limit=1)[0].run_id}")
        message = page.get_by_text("generations is out of date, as benchmark has changed since")
        expect(message.first).to_be_visible(timeout=PATIENCE)

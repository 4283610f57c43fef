from playwright.sync_api import expect

from tests.support.site import answers, free_port, wait_for

PATIENCE = 120_000
# The graph hides the names of its assets when it has to shrink them too far.
SCREEN = {"width": 3600, "height": 3400}


def test_the_graph_materializes_an_asset_and_shows_its_picture_and_the_report(site, browser):
    port = free_port()
    site.workspace.manifest_path("retrieval_views").unlink()
    with site.started("ui", "--port", port), browser.new_context(viewport=SCREEN) as context:
        context.set_default_timeout(PATIENCE)
        context.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        wait_for(lambda: answers(port))
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{port}/locations/pipelines.definitions/jobs/full_pipeline")
        page.get_by_text("data_3d").first.wait_for()
        page.keyboard.press("Alt+e")  # Expands the groups.
        expect(page.get_by_text("multiview_shards").first).to_be_visible(timeout=PATIENCE)

        page.goto(f"http://127.0.0.1:{port}/assets/retrieval_views")
        page.get_by_role("button", name="Materialize").first.click()
        # The page's requests are routed only while Playwright is the one waiting.
        wait_for(lambda: page.wait_for_timeout(1000) or site.workspace.manifest_path("retrieval_views").exists())
        assert site.workspace.read_manifest("retrieval_views").counts["reused"] == 6

        page.get_by_text("[Show Markdown]").first.click()
        picture = page.get_by_role("dialog").locator("img[src^=data]")
        expect(picture).to_be_visible(timeout=PATIENCE)
        assert picture.evaluate("image => image.naturalWidth") > 300

        page.goto(f"http://127.0.0.1:{port + 1}/latest/")
        expect(page.get_by_text("text_only").first).to_be_visible()

"""The real UI in Chromium. The tests share one server, and each makes the state that it needs."""

import signal
import socket

import dagster as dg
import pytest
from playwright.sync_api import expect

from tests.support.site import CONCEPTS, Site, free_port, wait_for
from tests.support.ui import PATIENCE, opened_ui

# The graph hides the names of its assets when it has to shrink them too far.
SCREEN = {"width": 3600, "height": 3400}
SLOW = ["--set=compute.workers=2", "--set=render.samples=4096", "--set=render.size=512"]


@pytest.fixture(scope="module")
def ui(finished, tmp_path_factory, browser):
    with opened_ui(finished.copy(tmp_path_factory.mktemp("ui") / "site"), browser) as opened:
        yield opened


@pytest.fixture
def shell(ui, new_site):
    """A run from another terminal on the UI's instance, in the middle of its renders."""
    with new_site.started("run", "renders", *SLOW, DAGSTER_HOME=str(ui.site.root / "work/dagster")) as process:
        ui.wait(lambda: list(new_site.root.glob("work/store/renders/*/*.tmp")))
        yield process, ui.instance.get_runs(limit=1)[0].run_id


def test_the_graph_shows_its_assets(ui):
    with ui.page.context.new_page() as page:
        page.set_viewport_size(SCREEN)
        page.goto(f"http://127.0.0.1:{ui.port}/locations/pipelines.definitions/jobs/full_pipeline")
        page.get_by_text("data_3d").first.wait_for()
        page.keyboard.press("Alt+e")  # Expands the groups.
        expect(page.get_by_text("multiview_shards").first).to_be_visible(timeout=PATIENCE)


@pytest.mark.long
def test_the_launchpads_settings_reach_a_lone_asset_and_its_report(ui):
    run = ui.launch("evaluate", "retrieval: {references: 1}, evaluation: {reconstructed_cases: 0}")
    assert run.is_success and ui.materialize("eval_report").is_success
    generations = ui.site.workspace.read_manifest("generations").items
    assert max(len(item.facts["references"]) for item in generations) == 1
    link, scores = ui.page.get_by_text("report", exact=True).first, ui.page.get_by_text("scores", exact=True).first
    assert link.bounding_box()["y"] < scores.bounding_box()["y"]

    ui.follow_report_link("eval_report")
    ui.shows("Up to 1.")
    ui.page.get_by_text("The demo profile").click()
    ui.shows("retrieval.references: 1")


def test_a_lone_asset_stays_in_the_launchpads_work_folder_with_its_data(ui, tmp_path):
    other = Site(tmp_path)
    (tmp_path / "objects").mkdir()
    for one in CONCEPTS[5:8]:
        other.add_object(one)
    places = f"workdir: {tmp_path / 'work'}, objects: {{folder: {tmp_path / 'objects'}}}"
    settings = "render: {size: 32}, aesthetic: {min_score: 1}, training: {learning_rate: 1e-4}"
    assert ui.launch("prepare_data", f"{places}, {settings}").is_success
    own = ui.site.workspace.manifest_path("retrieval_views").read_bytes()

    assert ui.materialize("retrieval_views").is_success
    header = other.workspace.header("retrieval_views")
    assert (header["counts"]["reused"], header["counts"]["computed"]) == (3, 0)
    assert (header["settings"]["values"]["render.size"], header["settings"]["values"]["training.learning_rate"]) == (
        32,
        1e-4,
    )
    assert ui.site.workspace.manifest_path("retrieval_views").read_bytes() == own
    ui.page.get_by_text("[Show Markdown]").first.click()
    picture = ui.page.get_by_role("dialog").locator("img[src^=data]")
    expect(picture).to_be_visible(timeout=PATIENCE)
    assert picture.evaluate("image => image.naturalWidth") > 300

    ui.open("/assets/aesthetic_subset")
    for one in CONCEPTS[5:8]:
        ui.shows(one.name)

    ui.follow_report_link("retrieval_views")
    ui.shows(f"{tmp_path / 'work'} has none. Launch full_pipeline")
    ui.page.goto(f"http://127.0.0.1:{ui.port + 1}/latest/")
    ui.shows("text_only")

    (tmp_path / "work").rename(tmp_path / "moved")
    ui.open(f"/runs/{ui.materialize('retrieval_views').run_id}")
    ui.shows("which is gone")
    assert not (tmp_path / "work").exists()


def test_a_long_list_of_dropped_files_says_how_many_there_are(ui, new_site):
    for index in range(70):
        (new_site.root / "photos" / f"bad {index}.jpg").write_text(str(index))
    new_site.call("run", "corpus", DAGSTER_HOME=str(ui.site.root / "work/dagster"))
    ui.open("/assets/corpus")
    ui.shows("The table has the first 50 of 70")
    # A shell's run links to the port that this UI has.
    ui.follow_report_link("corpus")
    ui.shows("No report yet")


def test_terminate_ends_a_shells_run_and_leaves_no_draft(ui, shell, new_site):
    process, run_id = shell
    ui.open(f"/runs/{run_id}")
    ui.page.get_by_role("button", name="Terminate").first.click()
    ui.page.get_by_role("dialog").get_by_role("button", name="Terminate").first.click()
    assert ui.ended(run_id).status == dg.DagsterRunStatus.CANCELED
    assert process.wait(60) != 0
    wait_for(lambda: not new_site.processes(), 60)
    assert not list(new_site.root.glob("work/store/*/*/*.tmp"))


def test_a_closed_terminal_does_not_hold_up_the_queue(ui, shell, new_site):
    process, run_id = shell
    process.send_signal(signal.SIGHUP)
    assert ui.materialize("corpus").is_success
    ui.open(f"/runs/{run_id}")
    ui.shows("The run's process was killed")


@pytest.mark.parametrize("taken", [0, 1])
def test_a_busy_port_is_named(tmp_path, taken):
    port = free_port()
    with socket.create_server(("127.0.0.1", port + taken)):
        result = Site(tmp_path).call("ui", "--port", port, check=False)
    assert result.returncode == 1 and f"needs ports {port} and {port + 1} (Address already in use)" in result.stderr

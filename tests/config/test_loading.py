import re

import pytest

from mvrag.common import MVRAGError
from mvrag.config.loading import commented_config, default_config_file, load_config, parse_assignments
from mvrag.config.schema import settings_tree

CLEAN = "seed: 7\nobjects:\n  folder: mes objets é\ntraining:\n  learning_rate: 1e-5\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n").encode("cp1252"),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.replace("  ", "\xa0\xa0").replace(": ", ":\xa0").encode(),
        CLEAN.replace("seed", "SEED").replace("learning_rate", "Learning-Rate").encode(),
        "seed: '7'\nobjects.folder: ./mes objets é\ntraining.learning_rate: 0.00001\nrender:\n".encode(),
    ],
)
def test_every_spelling_gives_the_same_settings(tmp_path, content):
    (tmp_path / "mvrag.yaml").write_bytes(content)
    config = load_config(tmp_path / "mvrag.yaml")
    assert (config.seed, config.training.learning_rate) == (7, 1e-5)
    assert config.objects.folder == tmp_path / "mes objets é"


def test_options_beat_the_file_which_beats_the_profile(tmp_path):
    (tmp_path / "c.yaml").write_text("render: {size: 32, samples: 3}\ncorpus: {folders: 2024}")
    config = load_config(tmp_path / "c.yaml", parse_assignments(["render.size=48", "base_model.checkpoint=null"]))
    assert (config.render.size, config.render.samples, config.render.azimuth_start) == (48, 3, (0, 0))
    assert (config.base_model.checkpoint, config.corpus.folders) == (None, (tmp_path / "2024",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("rendr: {size: 3}", "Unknown setting rendr .* Did you mean render?"),
        ("learning_rate: 3", "Did you mean .*learning_rate?"),
        ("render: {size: big}", "render.size: .*integer.*not 'big'"),
        ("training: {steps: 0}", "steps must be at least 1"),
        ("render: 3", "is a group"),
        ("seed: 1\nSeed: 2", "line 2: Seed is given twice"),
        ("a: [", "line 1"),
        ("profile: fast", "Unknown profile fast"),
        ("just words", "must hold lines like"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(tmp_path, content, message):
    (tmp_path / "c.yaml").write_text(content)
    with pytest.raises(MVRAGError, match=message) as caught:
        load_config(tmp_path / "c.yaml")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize("profile", ["demo", "finetune", "paper", "starter"])
def test_the_written_file_holds_the_profile_whether_or_not_it_is_uncommented(tmp_path, profile, everything):
    text = commented_config({"profile": profile}, everything=everything)
    assert everything or len(text.splitlines()) <= 40
    for content in (text, re.sub(r"(?m)^( *)# (?=\w+: )", r"\1", text)):
        (tmp_path / "mvrag.yaml").write_text(content)
        assert load_config(tmp_path / "mvrag.yaml") == load_config(overrides={"profile": profile})


def test_the_written_file_names_no_profile_that_was_not_asked_for(tmp_path):
    assert '\n# profile: "demo"' in commented_config({}, everything=False)
    assert '\n# profile: "finetune"' in commented_config({"objects.folder": str(tmp_path)}, everything=False)


def test_the_file_is_found_under_its_other_spellings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "MVRAG.yml").write_text(CLEAN)
    assert load_config(default_config_file()).seed == 7
    (tmp_path / "mvrag.yaml").touch()
    with pytest.raises(MVRAGError, match="Both"):
        default_config_file()


def test_every_setting_has_help():
    assert [name for name, setting in settings_tree().walk() if not setting.description] == []


def test_the_paper_profile_has_the_papers_values():
    config = load_config(overrides={"profile": "paper"})
    assert (config.training.steps, config.training.batch_size, config.training.learning_rate) == (11_000, 24, 5e-6)
    assert (config.render.size, config.render.elevation, config.retrieval.min_score) == (256, (-5, 30), 9.36)

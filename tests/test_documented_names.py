"""Whatever the manual names must exist, and what a released manual named must go on existing."""

import ast
import pkgutil
import re
from pathlib import Path

import pytest
from typer.main import get_command

from mvrag.cli import app
from mvrag.config.schema import settings_tree
from pipelines.definitions import defs

ROOT = Path(__file__).parents[1]
MANUAL = "\n".join(path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
RELEASED = (ROOT / "tests/fixtures/released-names.txt").read_text().splitlines()
SETTINGS = dict(settings_tree().walk())
FILE_NAME = re.compile(r"\.(yaml|py|json|jsonl|csv)$")


def python_names(text):
    for block in re.findall(r"(?s)```python\n(.*?)```", text):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mvrag"):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
    dotted = re.findall(r"(?<![\w/.])(?:mvrag|mvrag_model|benchmarks)(?:\.\w+)+", text)
    # A wheel holds `pipelines` inside `mvrag`.
    yield from (name.replace("mvrag.pipelines", "pipelines") for name in dotted if not FILE_NAME.search(name))


def command_names(text):
    for line in re.findall(r"(?m)(?:^|`|&& )mvrag ([a-z][^`#&\n]*)", text):
        if line.split()[0] not in ("needs", "is"):
            command = re.match(r"(benchmark|ratings) \w+|\w+", line)[0]
            yield from (f"{command} {option}".strip() for option in ["", *re.findall(r" (--(?!help)[\w-]+)", line)])


def setting_names(text):
    groups = "|".join(name for name, setting in SETTINGS.items() if setting.children and "." not in name)
    names = re.findall(rf"(?:`|--set )((?:{groups})(?:\.\w+)+)", text)
    return [name for name in names if not FILE_NAME.search(name)]


def is_python(name):
    return pkgutil.resolve_name(name) is not None


def is_command(name):
    command = get_command(app)
    for word in name.split():
        if word.startswith("--"):
            return any(word in parameter.opts for parameter in command.params)
        command = command.commands[word]
    return True


def is_definition(name):
    assets = {spec.key.to_user_string() for spec in defs.resolve_all_asset_specs()}
    return name in assets | {one.name for one in (*defs.jobs, *defs.schedules, *defs.sensors)}


KINDS = {
    "python": (python_names, is_python),
    "command": (command_names, is_command),
    "setting": (setting_names, SETTINGS.__contains__),
    "dagster": (lambda text: [], is_definition),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_name_exists(kind):
    find, exists = KINDS[kind]
    released = {line.removeprefix(f"{kind} ") for line in RELEASED if line.startswith(f"{kind} ")}
    assert released and [name for name in sorted({*find(MANUAL), *released}) if not exists(name)] == []


def test_every_link_and_path_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in slugs, f"{page.name}: {target}#{anchor}"
    paths = re.findall(r"\b(?:mvrag|mvrag_model|assets|benchmarks|tests)/[\w/]+\.py", MANUAL)
    assert [path for path in paths if not (ROOT / path).exists()] == []

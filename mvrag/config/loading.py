"""Builds the config from a profile, then mvrag.yaml, then overrides. Also writes the mvrag.yaml of `mvrag init`."""

import difflib
import json
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from mvrag.common import MVRAGError, read_text
from mvrag.config import Config
from mvrag.config.schema import Setting, settings_tree

CONFIG_FILE = "mvrag.yaml"
UI_SETTINGS = "MVRAG_UI_SETTINGS"
"""Carries the --set of `mvrag ui` to the runs that it starts."""
PROFILES = Path(__file__).parent / "profiles"
# No-break spaces as indentation or after a key, as in text copied from a web page.
_COPIED_SPACES = re.compile(r"(?m)(^|(?<=[:,-]))[ \xa0]+")
Values = dict[str, Any]
"""Settings by dotted name."""
FIRST_NEEDED = (
    *("profile", "objects.folder", "corpus.folders", "retrieval.references", "benchmark.folder"),
    *("training.steps", "reconstruction.faces", "evaluation.studies", "compute.workers"),
)
_DATA = (
    *("objects.folder", "objects.dataset", "classes.folder", "classes.dataset", "corpus.folders", "corpus.coco"),
    *("corpus.commons", "corpus.lists", "benchmark.folder", "benchmark.dataset", "products.file"),
)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars other than null as text for pydantic, since YAML reads `010` as 8 and `2024` as no folder."""

    yaml_implicit_resolvers = {  # noqa: RUF012 - PyYAML's own class attribute
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [str(key.value).lower() for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if names[position] in names[:position]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _parse(text: str, origin: str) -> Any:
    try:
        return yaml.load(_COPIED_SPACES.sub(lambda run: " " * len(run[0]), text.expandtabs(2)), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise MVRAGError(f"{origin}{line}: {error.problem}. Correct the YAML there.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise MVRAGError(f"{origin} is not YAML. Start again from `mvrag init`.") from error


def _flatten(values: Mapping[Any, Any], origin: str, base: Path, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted names with their values. Relative paths start from `base`."""
    known = dict(settings_tree().walk()) if values else {}
    for key, value in values.items():
        name = prefix + str(key).strip().lower().replace("-", "_")
        if name not in known:
            same_leaf = [other for other in known if other.endswith("." + name.rpartition(".")[2])]
            close = difflib.get_close_matches(name, known, 1, 0.75) or same_leaf
            hint = f"Did you mean {close[0]}?" if close else "`mvrag init --all` writes a file that lists them all."
            raise MVRAGError(f"Unknown setting {name} in {origin}. {hint}")
        if not known[name].children:
            yield name, _located(known[name], value, base)
        elif isinstance(value, Mapping):
            yield from _flatten(value, origin, base, f"{name}.")
        elif value is not None:
            first = next(iter(known[name].children))
            raise MVRAGError(f"{name} in {origin} is a group. Set one of its settings, such as {name}.{first}.")


def _located(setting: Setting, value: Any, base: Path) -> Any:
    if setting.schema.get("type") == "array" and "items" in setting.schema and isinstance(value, str | Path):
        value = [value]
    if isinstance(value, list | tuple):
        return [_located_one(setting, one, base) for one in value]
    return _located_one(setting, value, base)


def _located_one(setting: Setting, value: Any, base: Path) -> Any:
    if isinstance(value, Path):
        return str((base / value.expanduser()).resolve())
    # A model's source is a hub id unless it is written as a path.
    if isinstance(value, str) and (setting.holds_paths or value.startswith(("./", "../", "~/"))):
        return str((base / Path(value).expanduser()).resolve())
    return value


def _read(path: Path) -> Values:
    if not path.is_file():
        raise MVRAGError(f"The settings file {path} does not exist. `mvrag init` writes one.")
    values = _parse(read_text(path), str(path)) or {}
    if not isinstance(values, Mapping):
        raise MVRAGError(f"{path} must hold lines like `seed: 0`. `mvrag init` writes an example.")
    return dict(_flatten(values, str(path), path.resolve().parent))


def parse_assignments(assignments: Sequence[str]) -> Values:
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise MVRAGError(f"--set {assignment} has no value. Write it like --set training.steps=100.")
        structured = text.strip().lower() in ("", "null") or text.lstrip().startswith(("[", "{"))
        values[name] = _parse(text, f"--set {name}") if structured else text
    return values


def default_config_file() -> Path | None:
    if named := os.environ.get("MVRAG_CONFIG"):
        return Path(named)
    found = sorted(path for path in Path().iterdir() if path.name.lower() in (CONFIG_FILE, "mvrag.yml"))
    if len(found) > 1:
        raise MVRAGError(f"Both {found[0]} and {found[1]} are here. Delete one, or choose with --config.")
    return found[0] if found else None


def option_values(options: Mapping[str, Any]) -> Values:
    return dict(_flatten(options, "the options", Path.cwd()))


def given_values(file: Path | None, overrides: Mapping[str, Any] | None) -> Values:
    """What the user has set. `overrides` may be nested, or have dotted names."""
    from_ui = json.loads(os.environ.get(UI_SETTINGS) or "{}")
    return (_read(file.expanduser()) if file else {}) | option_values(from_ui) | option_values(overrides or {})


def default_profile(given: Values) -> str:
    """The toy-sized model can learn only the toy world."""
    return "finetune" if any(given.get(name) not in (None, [], "demo", "corpus") for name in _DATA) else "demo"


def flat_values(config: Config) -> Values:
    dumped = config.model_dump(mode="json")
    leaves = (name for name, setting in settings_tree().walk() if not setting.children)
    return {name: reduce(getitem, name.split("."), dumped) for name in leaves}


def nested_values(values: Values) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in values.items():
        *groups, leaf = name.split(".")
        reduce(lambda group, part: group.setdefault(part, {}), groups, nested)[leaf] = value
    return nested


def load_config(
    file: Path | None = None, overrides: Mapping[str, Any] | None = None, *, start: str | Values = "demo"
) -> Config:
    """`start` is the profile if none is named, or the defaults of a command that runs one stage at full size.

    Such a command passes over the file's profile, which sizes a run of the pipeline.
    """
    values = given_values(file, overrides)
    profiles = {path.stem: path for path in sorted(PROFILES.glob("*.yaml"))}
    profile = str(values.get("profile", start if isinstance(start, str) else "demo")).lower()
    if profile not in profiles:
        raise MVRAGError(f"Unknown profile {profile}. Choose one of: {', '.join(profiles)}.")
    if isinstance(start, str) or "profile" in given_values(None, overrides):
        start = _read(profiles[profile])
    try:
        return Config.model_validate(nested_values(start | values | {"profile": profile}))
    except ValidationError as error:
        first = error.errors()[0]
        given = "" if isinstance(first["input"], dict) else f", not {first['input']!r:.60}"
        problem = first["msg"].removeprefix("Value error, ")
        raise MVRAGError(f"Setting {'.'.join(map(str, first['loc']))}: {problem}{given}.") from error


def commented_config(given: Values, *, everything: bool) -> str:
    """Settings with their help. Those that are not given are commented out, so that the profile stays in charge."""
    lines = ["# Remove the `# ` before a setting to change it. Relative paths start from this file's folder."]
    lines += [] if everything else ["# `mvrag init --all` writes every setting."]

    def describe(group: Setting, values: dict[str, Any], prefix: str) -> None:
        indent = "  " * prefix.count(".")
        for name, setting in group.children.items():
            if not (everything or any(f"{one}.".startswith(f"{prefix}{name}.") for one in (*FIRST_NEEDED, *given))):
                continue
            lines.extend([] if indent else [""])
            if everything or not setting.children:
                margin = f"{indent}## "
                lines.extend(textwrap.wrap(setting.description, 120, initial_indent=margin, subsequent_indent=margin))
            if setting.children:
                lines.append(f"{indent}{name}:")
                describe(setting, values[name], f"{prefix}{name}.")
            else:
                lines.append(f"{indent}{'' if prefix + name in given else '# '}{name}: {json.dumps(values[name])}")

    describe(settings_tree(), load_config(overrides=given, start=default_profile(given)).model_dump(mode="json"), "")
    return "\n".join(lines) + "\n"

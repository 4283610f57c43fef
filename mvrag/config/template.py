"""The mvrag.yaml that `mvrag init` writes."""

import json
import textwrap
from typing import Any

from mvrag.config.loading import Values, load_config
from mvrag.config.schema import Setting, settings_tree

FIRST_NEEDED = (
    *("profile", "objects.folder", "corpus.folders", "retrieval.references", "benchmark.folder"),
    *("training.steps", "reconstruction.faces", "evaluation.studies", "compute.workers"),
)


def commented_config(given: Values, *, everything: bool) -> str:
    """Settings with their help. Those that are not given are commented out, so that the profile stays in charge."""
    lines = ["# Remove the `# ` before a setting to change it. Relative paths start from this file's folder."]
    lines += [] if everything else ["# `mvrag init --all` writes every setting."]
    active = {"profile", *given}

    def describe(group: Setting, values: dict[str, Any], prefix: str) -> None:
        indent = "  " * prefix.count(".")
        for name, setting in group.children.items():
            if not (everything or any(f"{one}.".startswith(f"{prefix}{name}.") for one in (*FIRST_NEEDED, *active))):
                continue
            lines.extend([] if indent else [""])
            if everything or not setting.children:
                margin = f"{indent}## "
                lines.extend(textwrap.wrap(setting.description, 120, initial_indent=margin, subsequent_indent=margin))
            if setting.children:
                lines.append(f"{indent}{name}:")
                describe(setting, values[name], f"{prefix}{name}.")
            else:
                lines.append(f"{indent}{'' if prefix + name in active else '# '}{name}: {json.dumps(values[name])}")

    describe(settings_tree(), load_config(overrides=given).model_dump(mode="json"), "")
    return "\n".join(lines) + "\n"

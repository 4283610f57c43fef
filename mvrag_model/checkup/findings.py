"""One line of the checkup, and how it is printed."""

import json
from collections.abc import Iterable
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    name: str
    found: str
    state: Literal["ok", "note", "fault"] = "ok"
    """With a note, everything works, if more slowly or after a download."""
    remedy: str = ""


def report(findings: Iterable[Finding], as_json: bool) -> bool:
    """Prints each line as it comes, and returns whether there was no fault."""
    seen = []
    for one in findings:
        seen.append(one)
        if not as_json:
            print(
                f"{one.state:6}{one.name:22}{one.found}" + (f"\n{'':28}{one.remedy}" if one.remedy else ""), flush=True
            )
    if as_json:
        print(json.dumps([one._asdict() for one in seen], indent=2))
    return all(one.state != "fault" for one in seen)

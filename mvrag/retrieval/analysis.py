"""From a caption or a prompt to the terms of the index."""

import re
from functools import cache
from typing import Any

from mvrag.common import fold
from mvrag.retrieval.lucene import java_class

# Words about the medium, which say nothing of the object.
_MEDIUM = re.compile(r"\b((photo(graph)?|picture|image|render(ing)?)s? of|3d (asset|model|render(ing)?)s?)\b")


def searchable(text: str) -> str:
    """What the analyzer is given."""
    return _MEDIUM.sub(" ", fold(text).replace("_", " "))


def all_searchable(texts: Any) -> Any:
    """`searchable` for Arrow strings. Plain ASCII is spared it, since the analyzer lowers letters too."""
    import pyarrow as pa
    import pyarrow.compute as pc

    changes = pc.match_substring_regex(texts, rf"(?i)[^\x00-\x7f]|_|{_MEDIUM.pattern}").fill_null(False)
    changed = pa.array(map(searchable, texts.filter(changes).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, changes, changed)


@cache
def analyzer() -> Any:
    """Anserini's default, as in the paper. Stored indexes hold its terms, so other spellings are left to the query."""
    return java_class("io.anserini.analysis.DefaultEnglishAnalyzer").newDefaultInstance()

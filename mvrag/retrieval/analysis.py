"""From a caption or a prompt to the terms of the index."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import accumulate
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
    import pyarrow.compute as pc

    changes = pc.match_substring_regex(texts, rf"(?i)[^\x00-\x7f]|_|{_MEDIUM.pattern}")
    changed = arrow_strings(map(searchable, texts.filter(changes).to_pylist()))
    return pc.replace_with_mask(texts, changes, changed)


def arrow_strings(texts: Iterable[str]) -> Any:
    """`pyarrow.array` and `scalar` import pandas, for which a few new photos should not wait."""
    import numpy as np
    import pyarrow as pa

    # A file's name need not be Unicode.
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


@cache
def analyzer() -> Any:
    """Anserini's default, as in the paper. Stored indexes hold its terms, so other spellings are left to the query."""
    return java_class("io.anserini.analysis.DefaultEnglishAnalyzer").newDefaultInstance()

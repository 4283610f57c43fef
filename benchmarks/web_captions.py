"""Makes parquet files like LAION-400M's, of any size.

A caption has 11 words on average, as COYO's has. Words follow a power law over four million: first those of real
captions, then invented ones, model numbers, and words with accents or in Chinese.
"""

import gzip
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

VOCABULARY, ROW_GROUP = 4_000_000, 250_000
_SYLLABLES = [first + last for first in "bcdfghklmnprstvz" for last in ("a", "e", "i", "o", "u", "ar", "en", "ol")]


def _joined(*parts: object, between: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, between)


def _text(numbers: np.ndarray) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def vocabulary(real_captions: Path) -> pa.Array:
    """The commonest first."""
    with gzip.open(real_captions, "rt") as file:
        counts = Counter(word for line in file for word in re.findall("[a-z]+", json.loads(line)["text"].lower()))
    rng, count = np.random.default_rng(0), VOCABULARY - len(counts)

    def drawn(choices: list[str]) -> pa.Array:
        return pa.array(choices).take(rng.integers(len(choices), size=count))

    words = _joined(drawn(_SYLLABLES), drawn(_SYLLABLES), drawn(_SYLLABLES), drawn([*"nrstx", *[""] * 5]))
    characters = list(map(chr, range(0x4E00, 0x5600)))
    kinds = [
        _joined(drawn(["", "X", "GT", "mk", "F-"]), _text(rng.integers(10 ** rng.integers(2, 7, count)))),
        _joined(words, drawn(["é", "ü", "ño", "’s", "®", " –"])),
        _joined(drawn(characters), drawn(characters), drawn(characters)),
    ]
    tail = pc.choose(rng.choice(4, count, p=[0.75, 0.2, 0.04, 0.01]), words, *kinds)
    return pa.concat_arrays([pa.array([word for word, _ in counts.most_common()]), tail])


def rows(words: pa.Array, count: int, seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)

    def phrases(lengths: np.ndarray, between: str) -> pa.Array:
        ranks = (40 * rng.pareto(0.4, lengths.sum()) % len(words)).astype(int)
        return pc.binary_join(pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), words.take(ranks)), between)

    text = phrases(rng.lognormal(2.25, 0.6, count).clip(2, 200).astype(int), " ")
    one, slug = np.ones(count, int), phrases(rng.integers(2, 8, count), "-")
    site, number = phrases(one, ""), _text(rng.integers(10**12, size=count))
    return pa.table(
        {
            "SAMPLE_ID": seed * count + np.arange(count),
            "URL": _joined("https://cdn.", site, ".example/wp-content/uploads/", number, "/", slug, "-800x600.jpg"),
            "TEXT": pc.if_else(rng.random(count) < 0.5, pc.ascii_title(text), text),
            "HEIGHT": rng.integers(100, 1200, count),
            "WIDTH": rng.integers(100, 1200, count),
            "LICENSE": pa.array(["?", "by-sa"]).take((rng.random(count) < 0.002).astype(int)),
            "NSFW": pa.array(["UNLIKELY", "NSFW"]).take((rng.random(count) < 0.005).astype(int)),
            "similarity": rng.uniform(0.3, 0.45, count),
        }
    )


def write_list(path: Path, words: pa.Array, count: int) -> None:
    with parquet.ParquetWriter(path, rows(words, 1, 0).schema, use_dictionary=["LICENSE", "NSFW"]) as writer:
        for seed, start in enumerate(range(0, count, ROW_GROUP)):
            writer.write_table(rows(words, min(ROW_GROUP, count - start), seed))

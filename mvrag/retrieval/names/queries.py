"""The Lucene queries that find every caption worth judging, in the classic query syntax."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from anyascii import anyascii

from mvrag.common import fold
from mvrag.retrieval.analysis import analyzer, searchable
from mvrag.retrieval.lucene import FIELD, java_class
from mvrag.retrieval.names import dictionary, vocabulary
from mvrag.retrieval.names.places import by_sound, slips_allowed
from mvrag.retrieval.names.prompt import Wanted
from mvrag.retrieval.names.words import Word

# These keep a query under Lucene's 1,024 terms. The verdict still reads every word.
_NAME_WORDS, _DETAILS, _LONGEST = 6, 40, 24
_WITHOUT_E = re.compile("(?<=[aou])e|(?<=a)a")
_parsing = threading.Lock()


@lru_cache(10_000)
def terms(text: str) -> tuple[str, ...]:
    return tuple(java_class("io.anserini.analysis.AnalyzerUtils").analyze(analyzer(), text).toArray())


def any_word(prompt: str) -> Any:
    """Plain BM25."""
    return _parsed(" ".join(map(_escaped, terms(searchable(prompt)))))


def by_name(wanted: Wanted) -> Iterator[Any]:
    """Captions with the whole name, and then those with another spelling or a part of it, which take longer to find."""
    name = wanted.name[-_NAME_WORDS:]
    asked = [(word, _spellings(name, at)) for at, word in enumerate(name) if word in wanted.needed and terms(word.text)]
    if not asked:
        return
    details = [term for word in (*wanted.kinds, *wanted.details) for term in terms(word.text)][:_DETAILS]
    strict = _all(_any(spellings) for _, spellings in asked)
    yield _parsed(" ".join([strict, *map(_escaped, details)]))

    groups = [(word, _any([*spellings, *_respellings(word, name)])) for word, spellings in asked]
    # Any two neighbours will do, if one is a code or a proper name.
    pairs = [
        list(pair)
        for pair in pairwise(groups)
        if any(w.role == "code" or not dictionary.is_word(w.forms) for w, _ in pair)
    ]
    loose = _any(f"({_all(group for _, group in part)})" for part in pairs or [groups])
    yield _parsed(loose)


def _spellings(name: Sequence[Word], at: int) -> list[str]:
    """The word alone, and written together with its neighbours."""
    word = name[at]
    texts = {*word.forms, *(f"{form}es" for form in word.forms if form.endswith("s") and form.isalpha())}
    texts.add(_WITHOUT_E.sub("", word.text))
    texts |= {f"{mark}{word.text}" for mark in ("mk", "no.")} if word.text.isdecimal() else set()
    for start in range(max(0, at - 3), at + 1):
        for stop in range(at + 1, min(len(name), start + 4) + 1):
            run = name[start:stop]
            if len(run) == 2 or any(one.role == "code" for one in run):
                texts.add("".join(one.text for one in run))
    spellings = _clauses(texts)
    if word.text.isdecimal() and word.text.isascii():
        # The C of "F-16C".
        before = name[at - 1].text if at and name[at - 1].text.isalpha() else ""
        spellings.append(f"/({before})?{word.text}[a-z][a-z0-9]*/" if before else f"/{word.text}[a-z][a-z0-9]*/")
    return spellings


def _respellings(word: Word, name: Sequence[Word]) -> Iterator[str]:
    """The slips, the patterns and the cuts each take a millisecond among ten million captions."""
    if len(word.text) > _LONGEST or word.text.isdigit():
        return
    if slips := slips_allowed(word):
        yield f"{_escaped(terms(word.text)[0])}~1"
        # A slip in the ending changes the stem, and Lucene takes far longer to allow for two.
        yield from _clauses([*dictionary.corrections(word.text, slips), word.text[:-2]])
    form = max((form for form in word.forms if re.fullmatch("[a-z]{2,}", form)), default="")
    if not form:
        return
    is_english = len(name) > 1 and any(map(_is_plain_english, name))
    patterns = [
        "" if is_english else _in_other_alphabets(form),
        "" if is_english and _is_plain_english(word) else by_sound("".join(terms(form))),
        f"{form}[0-9][a-z0-9]*" if len(name) == 1 else "",
    ]
    if any(patterns):
        yield f"/{'|'.join(filter(None, patterns))}/"
    cuts = [(form[:at], form[at:]) for at in range(1, len(form))]
    if is_english or dictionary.is_word([form]):
        cuts = [cut for cut in cuts if _are_words(cut)]
    elif len(form) > 4:
        cuts = cuts[1:-1]
    yield from _clauses(" ".join(cut) for cut in cuts if vocabulary.JOINTS.isdisjoint(cut))


def _is_plain_english(word: Word) -> bool:
    return word.role == "name" and word.typed.islower() and dictionary.is_everyday([word.text])


def _are_words(parts: Sequence[str]) -> bool:
    return dictionary.is_word([" ".join(parts)]) or all(len(part) > 2 and dictionary.is_word([part]) for part in parts)


@cache
def _letters_by_sound() -> dict[str, str]:
    letters = defaultdict(str, yo="е", j="и")
    for code in (*range(ord("а"), ord("я") + 1), *range(ord("α"), ord("ω") + 1)):
        letters[anyascii(chr(code))] += fold(chr(code))
    return letters


def _in_other_alphabets(word: str) -> str:
    """A pattern for the word in Cyrillic or Greek."""
    letters = _letters_by_sound()

    def spelt(sound: str) -> str:
        alone = f"[{letters.get(sound) or 'ъ'}]"
        return (
            f"({alone}|{''.join(map(spelt, sound))})" if len(sound) > 1 else alone + ("" if sound in "aeiouy" else "ь?")
        )

    sounds = "|".join(sorted(filter(str.isalpha, letters), key=len, reverse=True))
    return "".join(map(spelt, re.findall(f"{sounds}|.", word)))


def _clauses(texts: Iterable[str]) -> list[str]:
    analysed = sorted({terms(text) for text in texts} - {()})
    return [_escaped(found[0]) if len(found) == 1 else f"({_all(map(_escaped, found[:8]))})" for found in analysed]


def _any(clauses: Iterable[str]) -> str:
    return f"({' '.join(clauses)})"


def _all(clauses: Iterable[str]) -> str:
    return " ".join(f"+{clause}" for clause in clauses)


def _escaped(term: str) -> str:
    return re.sub(r"\W", r"\\\g<0>", term)


@cache
def _parser() -> Any:
    unchanged = java_class("org.apache.lucene.analysis.core.KeywordAnalyzer")()
    parser = java_class("org.apache.lucene.queryparser.classic.QueryParser")(FIELD, unchanged)
    parser.setSplitOnWhitespace(True)
    parser.setFuzzyPrefixLength(1)
    return parser


def _parsed(query: str) -> Any:
    """One call into Java, where building a query takes several for each term."""
    if not query:
        return java_class("org.apache.lucene.search.MatchNoDocsQuery")()
    with _parsing:
        return _parser().parse(query)

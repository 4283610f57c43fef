"""Chinese and Japanese, which put no spaces between words."""

import re
from contextlib import closing
from functools import cache, lru_cache
from itertools import product
from typing import Any, Literal

import opencc

from mvrag.retrieval.lucene import java_cast, java_class

type Use = Literal["name", "idle", "descriptive", "joint"]
type Segment = tuple[str, Use, frozenset[str]]

_KANA_LETTERS = "\u3041-\u3096\u30a1-\u30fa\u30fc"
_HAN = "\u3005\u3400-\u9fff\U00020000-\U000323af"
LETTERS = _KANA_LETTERS + _HAN
_KANA = re.compile(f"[{_KANA_LETTERS}]")
_TO_KATAKANA = {code: code + 0x60 for code in range(0x3041, 0x3097)}
_TO_HIRAGANA = {katakana: hiragana for hiragana, katakana in _TO_KATAKANA.items()}
# By the first letter of Jieba's tag, and by Kuromoji's part of speech.
_CHINESE: dict[Use, str] = {"idle": "mqr", "descriptive": "a", "joint": "pcufd"}
_BY_TAG = {letter: use for use, letters in _CHINESE.items() for letter in letters}
_JAPANESE: dict[str, Use] = {"助詞": "joint", "形容詞": "descriptive", "連体詞": "descriptive"}
_HONORIFICS = {"お", "ご", "さん", "さま", "様", "ちゃん"}
# "Black cat" is one word to a segmenter.
_PREFIXES = set("大小老新旧纯鲜黑白红黄蓝绿灰金子赤青")


def is_written(text: str) -> bool:
    return bool(re.match(f"[{LETTERS}]", text))


def is_sort_of(compound: frozenset[str], noun: frozenset[str]) -> bool:
    """By their spellings. A compound ends in what it is, but one character may mislead: 熊猫 is no 猫."""
    return any(
        long.endswith(short) and (len(short) > 1 or long.removesuffix(short) in _PREFIXES)
        for short in noun
        if not short.isascii() and re.fullmatch(f"[{_HAN}]+", short)
        for long in compound
    )


@cache
def _converter(direction: str) -> opencc.OpenCC:
    return opencc.OpenCC(direction)


@lru_cache(4096)
def segmented(run: str) -> list[Segment]:
    """Each word, with its use and its spellings."""
    words = _japanese(run) if _KANA.search(run) else _chinese(run)
    for at, (word, _, forms) in enumerate(words):
        following = words[at + 1][0] if at + 1 < len(words) else ""
        if following in {"的", "な"} or (word.endswith("色") and following):
            words[at] = word, "descriptive", forms
        elif word in {"的", "な", *_HONORIFICS}:
            words[at] = word, "idle", forms
    return words


def _chinese(run: str) -> list[Segment]:
    import rjieba  # Its import loads the dictionary.

    words: list[Segment] = []
    at = 0
    # Jieba knows only simplified characters. Each stands for one traditional character.
    text = _converter("t2s").convert(run)
    # Two characters alone are one word, which may be Japanese.
    for simplified, tag in rjieba.tag(text) if len(run) > 2 else [(text, "n")]:
        typed, at = run[at : at + len(simplified)], at + len(simplified)
        # A verb ends a phrase, but Jieba also takes many a rare noun for one.
        use: Use = "joint" if tag == "v" and words and at < len(run) else _BY_TAG.get(tag[0], "name")
        traditional = _converter("s2t").convert(simplified)
        # Taiwan and Japan write some characters of a word the old way, and others the new.
        mixed = map("".join, product(*zip(simplified, traditional, strict=False))) if len(typed) < 4 else ()
        words.append((typed, use, frozenset({typed, simplified, traditional, *mixed})))
    return words


def _japanese(run: str) -> list[Segment]:
    japanese = "org.apache.lucene.analysis.ja"
    mode = java_class(f"{japanese}.JapaneseTokenizer$Mode").NORMAL
    romanized = java_class(f"{japanese}.dict.ToStringUtil").getRomanization
    words = []
    with closing(java_class(f"{japanese}.JapaneseTokenizer")(None, False, mode)) as tokens:
        term = _attribute(tokens, "org.apache.lucene.analysis.tokenattributes.CharTermAttribute")
        speech = _attribute(tokens, f"{japanese}.tokenattributes.PartOfSpeechAttribute")
        reading = _attribute(tokens, f"{japanese}.tokenattributes.ReadingAttribute")
        tokens.setReader(java_class("java.io.StringReader")(run))
        tokens.reset()
        while tokens.incrementToken():
            typed = term.toString()
            sound = reading.getReading() or typed.translate(_TO_KATAKANA)
            forms = frozenset({typed, sound, sound.translate(_TO_HIRAGANA), romanized(sound)})
            words.append((typed, _JAPANESE.get(speech.getPartOfSpeech().partition("-")[0], "name"), forms))
    return words


def _attribute(tokens: Any, name: str) -> Any:
    return java_cast(name, tokens.addAttribute(java_class(name)))

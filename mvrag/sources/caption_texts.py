"""Whether a text is a caption, and not a number, a box, a date or the mark of an empty cell."""

import re

from mvrag.common import one_line

_NUMBER = re.compile(r"[-+]?\d*\.?\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_NO_CAPTION = re.compile(
    r"nan|none|null|nil|<?n/?a>?|undefined|true|false|todo|tbd|#(?:n/a|[a-z/0]+[!?])|olympus digital camera"
    r"|(?:https?://|www\.)\S+|\S+\.(?:jpe?g|png|webp|heic|tiff?|glb|gltf|obj|fbx)|[\d-]+t[\d:.+-]+z?"
    r"|[\d\W]+[ap]m|<\?xml.*|\[?\{.*\}\]?",
    re.IGNORECASE,
)
MIN_BOX_NUMBERS = 4


def caption_of(value: object) -> str:
    """On one line, or empty if it is no caption."""
    if not isinstance(value, str):
        return ""
    text = one_line(value if value.isascii() else _ungarbled(value))
    if not any(map(str.isalpha, text)) or _NO_CAPTION.fullmatch(text):
        return ""
    if not text[-1].isdigit():
        return text
    # A detector's label: "Car 0.51 0.48 0.30 0.42".
    words = text.replace(",", " ").split()
    numbers = sum(bool(_NUMBER.fullmatch(word)) for word in words)
    return "" if numbers == len(words) or numbers >= max(MIN_BOX_NUMBERS, 2 * len(words) / 3) else text


def _ungarbled(text: str) -> str:
    """Captions pass through many programs, and some turn Citroën into CitroÃ«n."""
    import ftfy

    return ftfy.fix_encoding(text)


def reads_as_description(text: str) -> bool:
    """Unlike the name of a person, a place or a camera, it has a word without a capital."""
    return any(word[0].isalpha() and not word[0].isupper() for word in text.split())

"""What the names of files and folders say of the things in them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from mvrag.common import concept_key, words_of


def _only(*words: str) -> re.Pattern[str]:
    """Matches a name that has no letters but these words."""
    return re.compile(rf"(?:[\W\d_]|{'|'.join(' '.join(words).split())})*", re.IGNORECASE)


_STORAGE = r"""images? imgs? photos? pictures? pics? fotos? bild(?:er)? im[aá]gen(?:es)? фото 图片 照片 写真 画像 사진
    views? copy edited untitled unnamed new.folder files? data(?:set)? downloads? exports? originals? raw"""
_PHOTOS = r"""front back rear sides? left right bottom details? close.?ups? interior exterior angles?
    jpe?gs? pngs? rgb resized cropped thumb(?:nail)?s? (?:hi(?:gh)?|low?).?res"""
_CAMERAS = r"""dsc[a-z]? [cm]v?img imgp img.e(?=\d) _mg_ pxl dji gopr (?:p|g[hx]?)(?=\d{6}) -wa(?=\d) sam_(?=\d) hdr
    frame.?(?=\d{3}) burst cover$ \.mp \.portrait whatsapp screen.?shot scene \bat(?=.\d) (?<=\d.)[ap]m\b"""
_SITTINGS = r"""(?:day|set|batch|session|shoot|take|part|cam).?(?=\d) dcim camera.roll \d{3}(?:apple|canon|nikon)
    training test(?:ing)? val(?:id(?:ation)?)? (?:train|val|test)(?=\d{4}) misc unsorted"""
_MODELS = r"""scenes? models? mesh(?:es)? sources? textured normali[sz]ed output assets? gltf glb obj fbx stl ply dae
    usdz? lod.?(?=\d) dsc[fn]? pxl"""
_PHOTO_FILE, _PHOTO_FOLDER = _only(_STORAGE, _PHOTOS, _CAMERAS), _only(_STORAGE, _PHOTOS, _SITTINGS)
_MODEL = _only(_STORAGE, _MODELS)
# Things in their own right, unless they lie beside names like "front" or "test".
_EITHER = {"top", "train"}
_HASH = re.compile(r"[\da-f_-]{16,}(?:_[a-z])?", re.IGNORECASE)
_DATE = re.compile(r"(?:19|20)\d\d(?:\D\d\d){1,2}|(?:19|20)\d{6}|\d\d?\D\d\d?\D(?:19|20)\d\d")
_COPY_MARK = re.compile(r"(?:[ _-]*\(\d{1,3}\)|[ _-]+copy(?: \d+)?|[ _-]+0\d+)+$", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(.*[^ _-])([ _-]+)(\d{1,6})")


class NameLabel(NamedTuple):
    folders: str
    """The words of the folders that say something, from the top."""
    concept: str
    """What those folders take the file to be."""
    own: str
    """The words of its own name."""

    @property
    def caption(self) -> str:
        return _joined(self.folders, self.own)


def _joined(above: str, below: str) -> str:
    """Apple/Apple pie is an apple pie."""
    if above and below and f" {concept_key(above)} " in f" {concept_key(below)} ":
        return below
    return f"{above} {below}".strip()


def _stem(name: str) -> str:
    return posixpath.splitext(name.rpartition("/")[2])[0]


def is_camera_name(name: str) -> bool:
    """Whether a file in any other folder could as well have this name."""
    return bool(_PHOTO_FILE.fullmatch(_stem(name)) or _MODEL.fullmatch(_stem(name)))


def _own_words(stems: Sequence[str], nothing: re.Pattern[str]) -> list[str]:
    """For the files of one folder. A last number counts copies in "mug 1, mug 2", and not in "PlayStation 5"."""
    stems = ["" if nothing.fullmatch(stem) or _HASH.fullmatch(stem) else _COPY_MARK.sub("", stem) for stem in stems]
    numbered = [_LAST_NUMBER.fullmatch(stem) for stem in stems]
    series = defaultdict(set)
    for stem, match in zip(stems, numbered, strict=True):
        series[(match[1] if match else stem).casefold()].add(int(match[3]) if match else 1)

    def words(stem: str, match: re.Match[str] | None) -> str:
        if match and not (numbers := series[match[1].casefold()]).isdisjoint((0, 1)):
            counts = int(match[3]) <= 2 * len(numbers) if len(numbers) > 1 else match[2] != " "
            stem = match[1] if counts else stem
        return "" if "" in series and stem.casefold() in _EITHER and nothing is _PHOTO_FILE else words_of(stem)

    return list(map(words, stems, numbered, strict=True))


class _Tree:
    def __init__(self, folders: Iterable[str], nothing: re.Pattern[str]) -> None:
        self.nothing = nothing
        self.children: dict[str, set[str]] = defaultdict(set)
        for folder in folders:
            while folder:
                folder, name = posixpath.split(folder)
                self.children[folder].add(name)
                folder = folder.rstrip("/")

    def _says_nothing(self, name: str) -> bool:
        has_letters = any(map(str.isalpha, name))
        return bool(self.nothing.fullmatch(name) if has_letters else _DATE.fullmatch(name))

    def telling(self, folder: str) -> list[str]:
        """The words of each folder on the way that says something."""
        found = []
        while folder := folder.rstrip("/"):
            folder, name = posixpath.split(folder)
            among_others = name.casefold() in _EITHER and any(map(self._says_nothing, self.children[folder]))
            if not (among_others or self._says_nothing(name)) and (words := words_of(name)):
                found.append(words)
        return found[::-1]

    @cached_property
    def parents(self) -> dict[str, set[str]]:
        """By the name of a folder, the names of those that it lies in."""
        parents = defaultdict(set)
        for folder, names in list(self.children.items()):
            for name in names:
                if len(path := self.telling(posixpath.join(folder, name))) > 1:
                    parents[path[-1].casefold()].add(path[-2].casefold())
        return parents

    def label(self, folder: str) -> tuple[str, str]:
        """A folder's name is no concept by itself if it is a number, or lies under several others."""
        whole = concept = ""
        for words in self.telling(folder):
            alone = any(map(str.isalpha, words)) and len(self.parents.get(words.casefold(), ())) < 2
            whole, concept = _joined(whole, words), words if alone else _joined(concept, words)
        return whole, concept


def _labels(names: Iterable[str], file: re.Pattern[str], folder: re.Pattern[str]) -> dict[str, NameLabel]:
    folders = defaultdict(list)
    for name in names:
        folders[name.rpartition("/")[0]].append(name)
    tree, labels = _Tree(folders, folder), {}
    for within, inside in folders.items():
        above = tree.label(within)
        for name, own in zip(inside, _own_words(list(map(_stem, inside)), file), strict=True):
            labels[name] = NameLabel(*above, own)
    return labels


def photo_labels(names: Iterable[str]) -> dict[str, NameLabel]:
    """By the relative names of all the photos of a folder, since neighbours show what a name means."""
    return _labels(names, _PHOTO_FILE, _PHOTO_FOLDER)


def object_captions(names: Iterable[str]) -> dict[str, str]:
    """Each file's name, or its folder's for a name like scene.gltf. Empty where neither says anything."""
    return {name: label.own or label.concept for name, label in _labels(names, _MODEL, _MODEL).items()}

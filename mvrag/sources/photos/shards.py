"""Photos in tar shards: img2dataset's, other WebDataset shards, or a tar of plain photos. They stay in the shards."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mvrag.common import Failed, Rejected, bytes_digest, words_of
from mvrag.common.images import IMAGE_SUFFIXES, load_image
from mvrag.sources.caption_texts import caption_of
from mvrag.sources.file_names import NameLabel, photo_labels
from mvrag.sources.files import read_span, stamp, tar_members
from mvrag.sources.ledger import OtherFiles
from mvrag.sources.licences import licence_name
from mvrag.sources.photos.imagenet_names import class_facts, synset_of
from mvrag.sources.side_captions import recorded_caption
from mvrag.store import Facts, Item, Job, Photo, Store, Task
from mvrag_model.files import Member

INDEX = "photos.json"
_NUMBERED = re.compile(r"(.*\D)?\d{3,}")
_SHARD_FOLDER = re.compile(r"^(?:[^/]*[_-])?0\d{2,}/|^\d{3,}/")


def tar_names(all_names: Sequence[str]) -> list[str]:
    return [name for name in all_names if name[-4:].lower() == ".tar"]


def shard_job(path: Path) -> Job:
    """Keyed by size and times, since hashing a terabyte takes hours. Its photos are keyed by their content."""
    return Job(path.name, [path.parts[-3:], stamp(path.parent, path.name)], path)


def side_record(path: Path, member: Member | None) -> Facts:
    """A sample's .json, or nothing if it has none that can be read."""
    try:
        record = json.loads(read_span(path, member.span)) if member else {}
    except ValueError, RecursionError, Rejected:
        return {}
    return record if isinstance(record, dict) else {}


def samples(path: Path, others: OtherFiles | None = None) -> tuple[list[tuple[Member, dict[str, Member]]], str]:
    """Each picture with its sample's members by suffix, and what is wrong with the tar, if anything is."""
    groups: dict[str, dict[str, Member]] = defaultdict(dict)
    problem = ""
    try:
        for member in tar_members(path):
            stem, suffix = posixpath.splitext(member.name)
            groups[stem][suffix.lower()] = member
    except Rejected as error:
        problem = str(error)
    except OSError as error:
        raise Failed(f"{path.name} cannot be read ({error.strerror}).") from error
    pictures = [(m, group) for group in groups.values() for suffix, m in group.items() if suffix in IMAGE_SUFFIXES]
    if others:
        for group in groups.values():
            rest = {suffix: member for suffix, member in group.items() if suffix not in IMAGE_SUFFIXES}
            describing = {".txt", ".json"} if len(rest) < len(group) else set()
            others.side_files += len(describing & rest.keys())
            others.skip(f"{path.name}#{member.name}" for suffix, member in rest.items() if suffix not in describing)
    return pictures, problem


def laion_facts(record: Facts) -> Photo:
    """What img2dataset records of a photo's origin. `problem` is why it is left out."""
    facts: Photo = {"url": record["url"]} if isinstance(record.get("url"), str) else {}
    if isinstance(licence := record.get("LICENSE"), str) and licence != "?":
        facts["licence"] = licence_name(licence)
    if record.get("NSFW") == "NSFW":
        facts["problem"] = "Its data set marks it as NSFW."
    return facts


def _photo(decode: bool, path: Path, named: NameLabel, picture: Member, group: dict[str, Member]) -> Photo:
    facts: Photo = {"member": picture.name, "span": picture.span}
    try:
        record = side_record(path, group.get(".json"))
        text = read_span(path, group[".txt"].span).decode("utf-8-sig", "replace") if ".txt" in group else ""
        facts |= _described(path, picture.name, named, text, record) | laion_facts(record)
        if decode:
            content = read_span(path, picture.span)
            load_image(content, at_least=32)
            facts["key"] = bytes_digest(content)
    except Rejected as error:
        facts["problem"] = str(error)
    return facts


def _list_photos(decode: bool, source: Path, out: Path) -> Facts:
    pictures, problem = samples(source, others := OtherFiles())
    # Such a folder is the shard's number.
    names = [_SHARD_FOLDER.sub("", picture.name.removeprefix(f"{source.stem}/")) for picture, _ in pictures]
    labels = photo_labels(names)
    photos = [_photo(decode, source, labels[name], *sample) for name, sample in zip(names, pictures, strict=True)]
    (out / INDEX).write_text(json.dumps(photos))
    return {"problem": problem, "others": others.facts}


def _described(path: Path, name: str, named: NameLabel, text: str, record: Facts) -> Photo:
    labels = (record.get(field) for field in ("class_name", "class", "label"))
    label = next((one for one in labels if isinstance(one, str) and one.strip()), "")
    written = caption_of(text) or recorded_caption(record)
    if synset := synset_of(label or posixpath.basename(name)):
        return {"caption": written or synset.name, "written": True, **class_facts(synset)}
    if label:
        named = NameLabel(words_of(label), words_of(label), named.own)
    elif not named.concept and not _NUMBERED.fullmatch(path.stem):
        named = NameLabel(words_of(path.stem), words_of(path.stem), named.own)
    caption = written or named.caption
    return {"caption": caption, "concept": named.concept or caption, "written": bool(written)}


def shard_photos(
    store: Store, folder: Path, all_names: Sequence[str], others: OtherFiles, *, decode: bool
) -> list[Item[Photo]]:
    """An item for each photo in the folder's tars. Without `decode`, none is opened and none has a key."""
    names = tar_names(all_names)
    root = store.workspace.location(folder)
    task = Task("photo_shards", partial(_list_photos, decode), decode, version=2, per_process=2)
    rows: list[Item[Photo]] = []
    for name, shard in zip(names, store.map(task, (shard_job(folder / n) for n in names)), strict=True):
        if not shard.usable or shard.facts["problem"]:
            state = "rejected" if shard.usable else shard.state
            rows.append(Item(name, "", state, {}, shard.reason or shard.facts["problem"]))
            # Its own row counts it.
            others.side_files -= 1
        others.add(shard.facts.get("others", {}))
        file = f"{root}/{name}"
        for facts in json.loads((store.folder(shard) / INDEX).read_bytes()) if shard.usable else []:
            key, problem = facts.pop("key", ""), facts.pop("problem", "")
            facts["file"] = file
            rows.append(Item(f"{name}#{facts['member']}", key, "rejected" if problem else shard.state, facts, problem))
    return rows

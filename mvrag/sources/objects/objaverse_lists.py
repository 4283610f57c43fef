"""Objaverse's lists and Cap3D's captions, each downloaded once and kept as a parquet file of the columns in use."""

import gzip
import json
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from mvrag.common import MVRAGError, one_line
from mvrag.config import ObjectSettings
from mvrag.remote.download import LIST_MEGABYTES, Downloader, required
from mvrag.remote.network import NetworkTask
from mvrag.sources.licences import licence_name
from mvrag.sources.objects.downloads import OBJAVERSE
from mvrag.store import Facts, Job, Object, Store

OBJAVERSE_XL, CAP3D = "allenai/objaverse-xl", "tiange/Cap3D"
CAP3D_FILE = "Cap3D_automated_Objaverse_full.csv"
XL_COLUMNS = ["fileIdentifier", "source", "license", "fileType", "sha256", "metadata"]
TABLE = "table.parquet"
_PLACE = re.compile(r"(?:glbs/)?(\d{3}-\d{3})/(\w+)\.glb")
log = logging.getLogger(__name__)


class Metadata(NamedTuple):
    uid: str
    title: str
    licence: str
    author: str
    age_restricted: bool

    @property
    def credit(self) -> Object:
        url = f"https://sketchfab.com/3d-models/{self.uid}"
        return {"title": self.title, "licence": self.licence, "author": self.author, "url": url}


def rows(table: Path, columns: list[str] | None = None, where: Any = None) -> Iterator[tuple[Any, ...]]:
    """A batch at a time, since the largest lists have millions of rows."""
    for batch in pq.ParquetFile(table).iter_batches(columns=columns, use_threads=False):
        chosen = batch if where is None else pa.table(batch).filter(where)
        yield from zip(*(column.to_pylist() for column in chosen.columns), strict=True)


def _joined(tables: Iterable[Path]) -> pa.Table:
    return pa.concat_tables(pq.ParquetFile(table).read(use_threads=False) for table in tables)


def _among(column: str, values: Iterable[str]) -> Any:
    return pc.field(column).isin(pa.array(list(values), pa.string()))


def _places(ids_and_paths: Iterable[tuple[str, str]]) -> pa.Table:
    found = [(name, *match.groups()) for name, path in ids_and_paths if (match := _PLACE.fullmatch(path))]
    return pa.table(list(map(list, zip(*found, strict=True))), names=["id", "folder", "uid"])


def _read_paths(path: Path) -> pa.Table:
    return _places(json.loads(gzip.decompress(path.read_bytes())).items())


def _read_gobjaverse_index(path: Path) -> pa.Table:
    return _places(pair for pair in json.loads(path.read_bytes()).items() if re.fullmatch(r"\d+/\d+", pair[0]))


def _read_records(path: Path) -> pa.Table:
    records = []
    for uid, record in json.loads(gzip.decompress(path.read_bytes())).items():
        if record:
            title, author = one_line(record.get("name")), one_line((record.get("user") or {}).get("username"))
            licence, restricted = licence_name(record.get("license")), bool(record.get("isAgeRestricted"))
            records.append(Metadata(uid, title, licence, author, restricted)._asdict())
    return pa.Table.from_pylist(records)


def _read_cap3d(path: Path) -> pa.Table:
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=["id", "caption"]),
        pyarrow.csv.ParseOptions(newlines_in_values=True, invalid_row_handler=lambda row: "skip"),
        pyarrow.csv.ConvertOptions(column_types={"id": pa.string(), "caption": pa.string()}),
    )
    # Almost any text parses as CSV, so the ids are what tells the file from an error page.
    return table.filter(pc.match_substring_regex(table["id"], "^[0-9A-Za-z]{20,64}$"))


def _read_xl(path: Path) -> pa.Table:
    return pq.read_table(path, columns=XL_COLUMNS)


@dataclass
class Lists:
    store: Store
    downloader: Downloader
    stage: str

    def _tables(self, urls: dict[str, str], read: Callable[[Path], pa.Table]) -> list[Path]:
        def filled(path: Path) -> pa.Table:
            if not (table := read(path)).num_rows:
                raise ValueError("empty")
            return table

        def download(url: str, out: Path) -> Facts:
            table = self.downloader.fetch(url, out / "download", LIST_MEGABYTES, filled)
            (out / "download").unlink()
            pq.write_table(table, out / TABLE, row_group_size=100_000)
            return {"rows": table.num_rows}

        items = self.store.map(NetworkTask(self.stage, download), (Job(name, name, url) for name, url in urls.items()))
        return [self.store.folder(item) / TABLE for item in required(items)]

    def _on_hub(self, dataset: str, names: Iterable[str], read: Callable[[Path], pa.Table]) -> list[Path]:
        return self._tables({f"{dataset}/{name}": self.downloader.hub_file(dataset, name) for name in names}, read)

    def objaverse(self) -> Path:
        """id (the uid again), folder and uid of every object of Objaverse 1.0."""
        return self._on_hub(OBJAVERSE, ["object-paths.json.gz"], _read_paths)[0]

    def gobjaverse(self) -> Path:
        """id, folder and uid of every object of G-buffer Objaverse."""
        name = "gobjaverse_280k_index_to_objaverse.json"
        return self._tables({name: f"{self.downloader.settings.gobjaverse_url}/{name}"}, _read_gobjaverse_index)[0]

    def xl(self, parts: Sequence[str]) -> list[Path]:
        return self._on_hub(OBJAVERSE_XL, [f"{part}/{part}.parquet" for part in parts], _read_xl)

    def _metadata(self, folders: Iterable[str]) -> list[Path]:
        return self._on_hub(OBJAVERSE, [f"metadata/{name}.json.gz" for name in sorted(set(folders))], _read_records)

    def records(self, places: Sequence[tuple[str, str, str]]) -> dict[str, Metadata]:
        """By uid. Only the metadata files of these objects' folders are downloaded."""
        wanted = {uid for _, _, uid in places}
        tables = self._metadata(folder for _, folder, _ in places)
        chosen = _joined(tables).filter(_among("uid", wanted)).to_pydict() if tables else {}
        found = {row[0]: Metadata(*row) for row in zip(*chosen.values(), strict=True)}
        return {uid: found.get(uid) or Metadata(uid, "", licence_name(None), "", False) for uid in wanted}

    def licensed(self, places: Path, licences: Collection[str]) -> Iterator[tuple[Any, ...]]:
        """The rows of `places` that have one of these licences. With none given, all of them."""
        if not licences:
            return rows(places)
        folders = pc.unique(pq.read_table(places, columns=["folder"])["folder"]).to_pylist()
        records = _joined(self._metadata(folders))
        accepted = accepted_licences(pc.unique(records["licence"]).to_pylist(), licences)
        uids = set(records.filter(pc.field("licence").isin(accepted))["uid"].to_pylist())
        return (row for row in rows(places) if row[2] in uids)

    def captions(self, ids: Iterable[str]) -> dict[str, str]:
        [table] = self._on_hub(CAP3D, [CAP3D_FILE], _read_cap3d)
        return {name: one_line(caption) for name, caption in rows(table, where=_among("id", ids))}


def accepted_licences(present: Collection[str | None], licences: Collection[str]) -> list[str | None]:
    """The spellings in a list that mean one of the user's licences."""
    wanted, names = set(map(licence_name, licences)), set(map(licence_name, present))
    listed = ", ".join(sorted(names))[:300]
    if not wanted & names:
        raise MVRAGError(f"No object has a licence in objects.licences ({', '.join(licences)}). Choose from: {listed}.")
    if wanted - names:
        log.warning("No object has the licence %s. These occur: %s.", ", ".join(sorted(wanted - names)), listed)
    return [spelling for spelling in present if licence_name(spelling) in wanted]


def check_xl_list(path: Path) -> None:
    try:
        absent = set(XL_COLUMNS).difference(pq.read_schema(path).names)
    except (OSError, ValueError) as error:
        raise MVRAGError(f"objects.xl_list, {path}, is not a parquet file that can be read. Check the path.") from error
    if absent:
        raise MVRAGError(f"{path} lacks the column {min(absent)}. It needs: {', '.join(XL_COLUMNS)}.")


def xl_rows(lists: Lists, settings: ObjectSettings, suffixes: list[str]) -> Iterator[tuple[Any, ...]]:
    if settings.xl_list:
        check_xl_list(settings.xl_list)
    tables = [settings.xl_list] if settings.xl_list else lists.xl(settings.xl_parts)
    kind = pc.utf8_lower(pc.field("fileType").cast(pa.string()))
    where = kind.isin(suffixes) & pc.field("source").isin(settings.xl_parts)
    present = {name for table in tables for (name,) in rows(table, ["license"])} if settings.licences else ()
    accepted = set(accepted_licences(present, settings.licences)) if settings.licences else None
    for table in tables:
        for address, part, licence, _, sha256, metadata in rows(table, XL_COLUMNS, where):
            # Cap3D names an object in the same way.
            name = address and (address.rpartition("/")[2] if part == "sketchfab" else sha256)
            if name and (accepted is None or licence in accepted):
                yield name, part, address, licence, metadata

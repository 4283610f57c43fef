"""3D scores of reconstructions, for the cases that were rendered from a model file."""

from dataclasses import dataclass
from pathlib import Path

from mvrag.config import Config, RenderSettings
from mvrag.rendering.stage import BlenderTask, own_axes
from mvrag.sources.objects.downloads import ObjectFiles
from mvrag.store import Case, Facts, Item, Job, Manifest, Object, Result, Store


@dataclass
class ShapeScoring(BlenderTask[Facts]):
    settings: RenderSettings
    workdir: Path
    stage = "shape_scores"

    def settings_key(self) -> Facts:
        return self.settings.model_dump(include={"up", "front"})

    def compute(self, source: tuple[Object, dict[str, Path]], out: Path) -> Facts:
        from mvrag.reconstruction.shape_scores import glb_triangles, shape_scores

        model, folders = source
        settings = self.settings.changed(**own_axes(model))
        truth = self.blender.triangles(self.workdir / model["file"], settings, self.workdir / model["root"])
        return {"rows": {row: shape_scores(glb_triangles(at / "model.glb"), truth) for row, at in folders.items()}}


def with_shape_scores(
    store: Store, config: Config, built: list[Item[Result]], benchmark: Manifest[Case]
) -> list[Item[Result]]:
    """A data set's file that was dropped after rendering is fetched again."""
    contents = {case.id: case.facts["object_content"] for case in benchmark.items}
    if not (wanted := {contents[row.facts["case"]] for row in built} - {None}):
        return built
    objects = (one for one in store.read("objects", if_any=True).items if one.key in wanted)
    files = {one.key: one.facts for one in objects if one.facts.keys() & {"file", "remote"}}
    models = {case: files[content] for case, content in contents.items() if content in files}
    jobs = []
    for case, model in models.items():
        if rows := [row for row in built if row.usable and row.facts["case"] == case]:
            content = [contents[case], own_axes(model), [[row.id, row.key] for row in rows]]
            jobs.append(Job(case, content, (model, {row.id: store.folder(row) for row in rows})))
    supply = ObjectFiles(store.workspace, config) if any("remote" in model for model in models.values()) else None
    scored = {one.id: one for one in store.map(ShapeScoring(config.render, store.workspace.root), jobs, supply)}

    def joined(row: Item[Result]) -> Item[Result]:
        if row.usable and (one := scored.get(row.facts["case"])) and one.usable:
            return row.with_facts({"shape": {"key": one.key, "scores": one.facts["rows"][row.id]}})
        # Views that yield no object have none of its surface. Leaving them out would reward the worst failures.
        if row.state == "rejected" and row.facts["case"] in models:
            return row.with_facts({"shape": {"scores": {"f_score": 0.0}}})
        return row

    return list(map(joined, built))

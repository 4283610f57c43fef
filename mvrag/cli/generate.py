"""The `generate` command."""

import logging
import secrets
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from mvrag.cli.options import (
    Count,
    Device,
    Excluded,
    Fast,
    Given,
    MinCoverage,
    ModelName,
    Photos,
    Pinned,
    Precision,
    ResultsFolder,
    ServingWorkdir,
    Web,
    command,
    open_workspace,
)
from mvrag.common import MVRAGError

commands = Typer()
log = logging.getLogger(__name__)


@command(commands)
def generate(
    given: Given,
    context: Context,
    prompts: Annotated[list[str] | None, Argument(metavar="PROMPT...")] = None,
    product_list: Annotated[
        Path | None, Option("--prompts", metavar="FILE", help="A table of products, or a name on each line.")
    ] = None,
    photos: Photos = None,
    workdir: ServingWorkdir = None,
    web: Web = None,
    model: ModelName = None,
    out: ResultsFolder = Path("outputs"),
    in_3d: Annotated[bool, Option("--3d", help="Also make a mesh, Gaussians, a turntable and a viewer.")] = False,
    pinned: Pinned = None,
    exclude: Excluded = None,
    count: Count = None,
    min_coverage: MinCoverage = None,
    seeds: Annotated[
        list[int] | None, Option("--seed", min=0, max=2**63 - 1, help="Repeatable.  [default: random]")
    ] = None,
    alpha: Annotated[float | None, Option(min=0, max=1, help="Weight of the text.  [default: measured]")] = None,
    steps: Annotated[int | None, Option(min=1, help="[default: the model's]")] = None,
    probe_steps: Annotated[int | None, Option(min=1, help="[default: the model's]")] = None,
    guidance: Annotated[float | None, Option(min=0, help="[default: the model's]")] = None,
    elevation: Annotated[float | None, Option(min=-90, max=90, help="In degrees.  [default: 15]")] = None,
    azimuth: Annotated[float, Option(help="Of the first view, in degrees.")] = 0.0,
    negative_prompt: str = "",
    fast: Fast = False,
    device: Device = None,
    precision: Precision = None,
    batch_size: Annotated[int, Option(min=1, help="Results computed together. 8 suits a large GPU.")] = 1,
    again: Annotated[Path | None, Option(metavar="RECORD", help="Reproduce the result of this record.json.")] = None,
) -> None:
    """Generate four views of each prompt, or of each row of a list, from retrieved or given photos."""
    from mvrag.generation.results import RecordedGeneration, produce
    from mvrag.generation.serving import open_photos, served_model
    from mvrag.retrieval.library import choose_references
    from mvrag_model.placement import placed

    context.with_resource(placed(device, precision))
    sampling = {"steps": steps, "probe_steps": probe_steps, "guidance": guidance, "alpha": alpha}
    flags = {f"generation.{name}": value for name, value in (sampling | {"elevation": elevation}).items()}
    flags |= {"retrieval.references": count, "retrieval.min_coverage": min_coverage, "retrieval.web": web}
    config = given.load(flags, start={})
    if again and (prompts or product_list):
        raise MVRAGError("--again takes its prompt from the record. Leave out the prompt.")
    if product_list and (prompts or pinned or exclude or len(seeds or []) > 1):
        remedy = "Leave out prompts, --image, --exclude and any second --seed."
        raise MVRAGError(f"With --prompts, each row has its own name, photos and seed. {remedy}")
    if again:
        wanted = [RecordedGeneration.read(again)]
    elif not product_list and not (prompts and all(prompt.strip() for prompt in prompts)):
        raise MVRAGError('Give a prompt, as in: mvrag generate "Cadillac 341" --web')
    else:
        workspace = open_workspace(workdir) if workdir else None
        common = {"sampling": config.generation, "azimuth": azimuth, "negative_prompt": negative_prompt, "fast": fast}
        common |= served_model(workspace, model).model_dump()
        like = RecordedGeneration(prompt="", seed=seeds[0] if seeds else config.seed, **common)
        if product_list:
            from mvrag.generation.lists.folders import INDEX_PAGE, AssetFolder
            from mvrag.generation.lists.index import summary_lines
            from mvrag.generation.lists.making import ListRun

            assets = AssetFolder(out)
            rows = ListRun(product_list, assets, like, config, photos, workspace, in_3d, batch_size).run()
            print(out / INDEX_PAGE, flush=True)
            log.info("%s", "\n".join(summary_lines(rows, assets)))
            raise Exit(any(row.problem for row in rows))
        library, online = open_photos(photos, workspace, config)
        chosen = [(one, choose_references(one, library, pinned or [], exclude or [], online)) for one in prompts or []]
        wanted = [
            like.changed(prompt=prompt, references=references, seed=seed)
            for prompt, references in chosen
            for seed in seeds or [config.seed if "seed" in config.model_fields_set else secrets.randbits(31)]
        ]
    for folder in produce(wanted, out, batch_size, config.reconstruction if in_3d else None):
        print(folder, flush=True)

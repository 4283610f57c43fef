"""The `generate` command."""

import secrets
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from mvrag.cli.options import Count, Excluded, Given, MinCoverage, Photos, Pinned, Web, command, open_workspace
from mvrag.cli.tools import open_photos
from mvrag.common import MVRAGError

commands = Typer()


@command(commands)
def generate(
    given: Given,
    context: Context,
    prompts: Annotated[list[str] | None, Argument(metavar="PROMPT...")] = None,
    photos: Photos = None,
    workdir: Annotated[Path | None, Option(metavar="DIR", help="Use this work folder's index and model.")] = None,
    web: Web = None,
    model: Annotated[
        str | None, Option(metavar="ID|PATH|starter", help="[default: the work folder's, or yosepyossi/mvrag]")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Gets a new folder for each result.")] = Path("outputs"),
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
    fast: Annotated[bool, Option("--fast", help="Fewer steps, at some cost in accuracy.")] = False,
    device: Annotated[str | None, Option(help="cuda, cuda:1, mps or cpu.  [default: the best]")] = None,
    precision: Annotated[str | None, Option(help="float32, bfloat16 or float16.  [default: the fastest]")] = None,
    batch_size: Annotated[int, Option(min=1, help="Results computed together. 8 suits a large GPU.")] = 1,
    again: Annotated[Path | None, Option(metavar="RECORD", help="Reproduce the result of this record.json.")] = None,
) -> None:
    """Generate four views of each prompt from retrieved or given photos."""
    from mvrag.generation.results import RecordedGeneration, produce
    from mvrag.generation.serving import served_model
    from mvrag.retrieval.library import choose_references
    from mvrag_model.placement import placed

    context.with_resource(placed(device, precision))
    sampling = {"steps": steps, "probe_steps": probe_steps, "guidance": guidance, "alpha": alpha}
    flags = {f"generation.{name}": value for name, value in (sampling | {"elevation": elevation}).items()}
    flags |= {"retrieval.references": count, "retrieval.min_coverage": min_coverage, "retrieval.web": web}
    config = given.load(flags, start={})
    if again:
        if prompts:
            raise MVRAGError("--again takes its prompt from the record. Leave out the prompt.")
        wanted = [RecordedGeneration.read(again)]
    elif not prompts or not all(prompt.strip() for prompt in prompts):
        raise MVRAGError('Give a prompt, as in: mvrag generate "Cadillac 341" --web')
    else:
        library, online = open_photos(photos, workdir, config)
        source = served_model(open_workspace(workdir) if workdir and not model else None, model).model_dump()
        chosen = [choose_references(prompt, library, pinned or [], exclude or [], online) for prompt in prompts]
        common = {"sampling": config.generation, "azimuth": azimuth, "negative_prompt": negative_prompt, "fast": fast}
        wanted = [
            RecordedGeneration(prompt=prompt, references=references, seed=seed, **source, **common)
            for prompt, references in zip(prompts, chosen, strict=True)
            for seed in seeds or [config.seed if "seed" in config.model_fields_set else secrets.randbits(31)]
        ]
    for folder in produce(wanted, out, batch_size, config.reconstruction if in_3d else None):
        print(folder, flush=True)

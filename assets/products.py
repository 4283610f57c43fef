"""From a list of products to their assets."""

from mvrag.runs import previews
from mvrag.runs.steps import Stage

from .stage import stage


# The starting checkpoint serves until a model is promoted.
@stage("release", ["bm25_index", "promoted_model", "base_model"], preview=previews.products, accelerated=True)
def generated_assets() -> Stage:
    """Views and a 3D asset for each row of `products.file`, by the served model, with an index.html for review."""
    from mvrag.generation.lists.stage import generate_list, list_needs

    return Stage(generate_list, list_needs)

"""A short trial of several recipes, for meshes that do not show which one suits."""

from collections.abc import Sequence

from ..data import MeshData
from ..datasets import Classes, held_out_region
from ..pipeline import Recipe, Segmenter
from ..pipeline.preparation import without
from .fit import fit
from .samples import seed_everything

STEPS = 60

_MOST_MESHES = 8
_HELD_OUT = 0.25  # The share of the meshes, or of a single mesh, that is scored.


def best_recipe(
    recipes: Sequence[Recipe], meshes: Sequence[MeshData], classes: Classes
) -> Recipe:
    """Trains each recipe for :data:`STEPS` steps, and returns the one with the best
    mean IoU on held-out faces."""
    meshes = list(meshes[:_MOST_MESHES])
    if len(meshes) > 1:
        held = max(round(_HELD_OUT * len(meshes)), 1)
        train, val = meshes[held:], meshes[:held]
    else:
        [mesh], region = meshes, held_out_region(meshes[0], _HELD_OUT, seed=0)
        train, val = [without(mesh)], [without(mesh)]
        train[0].y, val[0].y = (mesh.y.masked_fill(m, -1) for m in (region, ~region))

    def score(recipe: Recipe) -> float:
        seed_everything(0)
        segmenter = Segmenter(recipe, classes)
        fit(segmenter, [*map(segmenter.prepare, train)], max_steps=STEPS, log=False)
        return segmenter.evaluate(val).area.mean_iou

    return max(recipes, key=score)

from dataclasses import replace
from typing import Any

import torch_geometric.transforms as T

from ... import transforms as MT
from ...nn import NoMeFormer
from ..recipe import Recipe
from ..tiling import ClusterTiles
from .traits import Traits


def nomeformer(data: Traits) -> Recipe:
    """NoMeFormer's variant LG2, at a size that learns in minutes on a CPU."""
    options = {'channels': 64 if data.device == 'cpu' else 128, 'num_layers': 3}
    recipe = _recipe('nomeformer', data, options, 24, 64)
    return replace(recipe, batch_size=data.batch_size(1))


def nomeformer_large(data: Traits) -> Recipe:
    """NoMeFormer's variant LG2 at the paper's size, with 50 clusters in a pass. It is
    meant for a GPU."""
    recipe = _recipe('nomeformer-large', data, {}, 50, 512)
    # On a CPU its samples cost little beside its steps, which need every core.
    workers = 0 if data.device == 'cpu' else None
    return replace(recipe, lr=2e-4, bfloat16=True, workers=workers)


def _recipe(
    name: str, data: Traits, options: dict, num_clusters: int, faces_per_cluster: int
) -> Recipe:
    data.refuse_inputs(name)
    clusters: dict[str, Any] = {'faces_per_cluster': faces_per_cluster}
    size = []
    if data.kind == 'shape':
        clusters, size = {'num_clusters': num_clusters}, [MT.NormalizeArea()]
    return Recipe(
        name,
        data.kind,
        NoMeFormer,
        {'variant': 'LG2', **options},
        prepare=[*size, MT.KMeansClusters(**clusters)],
        augment=[
            MT.RandomClusterCrop(num_clusters),
            # New clusters each time, or the model learns the old ones by heart.
            MT.KMeansClusters(**clusters, seed=None),
            MT.RandomStretch(0.2),
            *data.turn_steps(),
            T.RandomScale((0.83, 1.2)),
            MT.FaceGeomFeatures(),
            MT.RandomFaceDrop(0.5),
        ],
        finish=[MT.FaceGeomFeatures()],
        tiling=ClusterTiles(num_clusters, num_clusters // 2),
        weight_decay=0.05,
        balance=0.75,
    )

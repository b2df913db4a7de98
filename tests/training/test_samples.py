from dataclasses import replace

import torch
from meshes import terraces

from torch_geometric_mesh.datasets import Classes
from torch_geometric_mesh.datasets.store import MeshStore
from torch_geometric_mesh.training import (
    RECIPES,
    ClusterTiles,
    Segmenter,
    Traits,
    samples,
)


def test_a_large_scene_is_cut_into_blocks_that_may_wait_on_disk(monkeypatch):
    monkeypatch.setattr(samples, 'MeshStore', lambda: MeshStore(in_memory=200_000))
    recipe = replace(
        RECIPES['nomeformer'](Traits('scene')),
        augment=[],
        tiling=ClusterTiles(24, 12, 2000),
    )
    segmenter = Segmenter(recipe, Classes.from_mapping({3: 'flat', 7: 'slope'}))
    mesh = segmenter.prepare(terraces(60))
    mesh.y, mesh.face_number = segmenter.classes.encode(mesh), torch.arange(7200)
    items = samples.Samples([mesh], segmenter)
    assert items.counts.sum(0).equal(mesh.y.bincount())
    assert max(block.num_nodes for block in items) < 2500
    assert len(torch.cat([block.face_number for block in items]).unique()) == 7200
    assert all(block.y.equal(mesh.y[block.face_number]) for block in items)

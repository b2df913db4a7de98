import pytest
import torch
from meshes import grid
from torch_geometric.loader import DataLoader

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.training import cluster_tiles


@pytest.mark.parametrize('context', [0, 8])
def test_face_ids_come_back_exactly(context):
    mesh = MT.KMeansClusters(83)(grid(40, 30, noise=0.1))
    mesh.y = torch.arange(2400)
    out, visits = torch.full((2400,), -1), torch.zeros(2400)
    for batch in DataLoader(list(cluster_tiles(mesh, 20, context)), batch_size=3):
        for tile in batch.to_data_list():
            assert tile.num_clusters == 20 if context else tile.num_clusters <= 20
            assert torch.equal(tile.pos[tile.face], mesh.pos[mesh.face[:, tile.y]])
            out[tile.face_id[tile.face_core]] = tile.y[tile.face_core]
            visits[tile.face_id[tile.face_core]] += 1
    assert torch.equal(out, mesh.y) and (visits == 1).all()


def test_context_surrounds_the_core():
    mesh = MT.FaceAdjacency()(MT.KMeansClusters(200)(grid(60, 60, noise=0.1)))
    source, target = mesh.edge_index
    for tile in cluster_tiles(mesh, 50, context=34):
        beside = target[torch.isin(source, tile.face_id[tile.face_core])]
        assert torch.isin(beside, tile.face_id).all()

from meshes import grid

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import as_mesh


def test_faces_beside_another_class_weigh_more():
    mesh = as_mesh(grid(9, 4))
    x = mesh.centroids()[:, 0]
    mesh.y = (x > 3).long().where(x < 6, -1)
    weight = MT.BorderWeights(3)(MT.ShapePyramid()(mesh)).weight
    is_labelled = mesh.y >= 0
    assert weight[is_labelled].equal(1 + 2.0 * ((x - 3).abs() < 0.5)[is_labelled])

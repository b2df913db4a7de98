import torch
import torch_geometric.transforms as T
from meshes import BROKEN, cube, soup
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

import torch_geometric_mesh.transforms as MT


def test_three_faces_on_an_edge_are_all_neighbours():
    edge_index = MT.FaceAdjacency()(BROKEN['three on an edge']).edge_index
    assert edge_index.tolist() == [[0, 0, 1, 1, 2, 2], [1, 2, 0, 2, 0, 1]]


def test_stock_operators_run_on_faces():
    data = soup(cube())
    steps = [
        MT.FaceGeomFeatures(positions=False),
        MT.ToFaceGraph(),
        T.Distance(norm=False),
    ]
    graph = T.Compose(steps)(data)
    assert type(graph) is Data and graph.validate()
    assert (graph.num_nodes, graph.num_edges) == (12, 36)
    torch.testing.assert_close(graph.pos, data.pos.view(12, 3, 3).mean(1))
    assert (
        GCNConv(7, 2)(graph.x, graph.edge_index, graph.edge_attr[:, 0]).isfinite().all()
    )

"""Our transforms and PyG's, in front of a stock PyG network."""

import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphSAGE

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import SyntheticTown
from torch_geometric_mesh.training import Scores

torch.manual_seed(0)
pre_transform = T.Compose([MT.TextureStats(), MT.FaceAdjacency()])
transform = T.Compose(
    [T.RandomRotate(180, axis=2), MT.FaceGeomFeatures(positions=False)]
)
train, val = (
    SyntheticTown('data', split, transform, pre_transform, faces_per_tile=4000)
    for split in ('train', 'val')
)

model = GraphSAGE(13, 48, num_layers=3, out_channels=train.num_classes, norm='batch')
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)


def forward(data):  # The nodes are faces.
    return model(torch.cat([data.x, data.tex], dim=1), data.edge_index)


for _ in range(20):
    for data in DataLoader(train, batch_size=2, shuffle=True):
        optimizer.zero_grad()
        F.cross_entropy(forward(data), data.y, ignore_index=-1).backward()
        optimizer.step()

model.eval()
scores = Scores(val.num_classes)
for data in val:
    scores.update(forward(data).argmax(dim=1), data.y)
print(f'Accuracy on the synthetic town: {scores.accuracy:.1f}')

"""A network of your own from LGBlock: trained, saved and used by the library.

Afterwards, from this folder:

    tgmesh predict out/own.pt MESH --out out --plugin own_network
"""

import torch
import torch_geometric.transforms as T

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh import training
from torch_geometric_mesh.datasets import SyntheticTown
from torch_geometric_mesh.nn import FeatureScaler, LGBlock


@training.register  # Lets a model file name the class.
class OwnNetwork(torch.nn.Module):
    def __init__(self, out_channels, in_channels=16, channels=32):
        super().__init__()
        self.scaler = FeatureScaler(in_channels)
        self.embedding = torch.nn.Linear(in_channels, channels)
        self.block = LGBlock(channels)
        self.head = torch.nn.Linear(channels, out_channels)

    def fit_statistics(self, x):  # Called once, on training samples.
        self.scaler.fit(x)

    def forward(self, x, cluster, batch=None):  # The sample's attributes, by name.
        return self.head(self.block(self.embedding(self.scaler(x)), cluster, batch))


features = MT.FaceGeomFeatures()
recipe = training.Recipe(
    'own',
    'scene',
    OwnNetwork,
    prepare=[MT.KMeansClusters(faces_per_cluster=64)],
    augment=[MT.RandomClusterCrop(16), T.RandomRotate(180, axis=2), features],
    finish=[features],
    tiling=training.ClusterTiles(16, context=4),
    lr=0.01,
)

if __name__ == '__main__':  # --plugin imports this file, which must not train then.
    train, val = (
        SyntheticTown('data', split, faces_per_tile=4000) for split in ('train', 'val')
    )
    model = training.train(
        train, 'out/own.pt', recipe, max_steps=100, val=val, overwrite=True
    )
    scores = model.evaluate(val).count
    print(f'Accuracy on the synthetic town: {scores.accuracy:.1f}')

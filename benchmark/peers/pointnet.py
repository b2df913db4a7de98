"""PointNet++ from PyG's layers, on the centroids and normals of a jaw's faces.

It gets what its users would know about jaws: each is turned into a common pose, and a
mirrored jaw has its teeth in reverse order. PyG's ``fps`` and ``knn`` need pyg-lib, so
the levels and their neighbours come from NumPy and SciPy, once for each jaw.
"""

from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from torch import nn
from torch_geometric.nn import MLP, Aggregation, PointNetConv

from torch_geometric_mesh.io import read_labelled_mesh

from .fit import fit, mixed_precision

NUM_CLASSES = 15  # The gum, and 14 teeth along the arch.
SIZES, WIDTHS = (2048, 512, 128, 32), (32, 64, 128, 192)
NEIGHBORS = 12
BATCH = 2


def posed(mesh):
    """Centroids and normals with the bite up and the incisors in front, ``[F, 6]``."""
    a, b, c = mesh.pos[mesh.face].numpy()
    pos, normal = (a + b + c) / 3, np.cross(b - a, c - a)
    pos -= pos.mean(0)
    up, front, across = np.linalg.eigh(pos.T @ pos)[1].T
    up = up * np.sign(normal.sum(0) @ up)
    front = front * -np.sign((pos @ front) @ (pos @ across) ** 2)
    frame = np.stack([np.cross(front, up), front, up], 1)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True) + 1e-12
    return np.hstack([pos @ frame / pos.std(), normal @ frame])


def farthest_first(pos):
    """An order of the points in which the start is evenly spread."""
    x, y, z = pos.T.copy()
    order, gap = [0], np.full(len(pos), np.inf, np.float32)
    while len(order) < SIZES[0]:
        a, b, c = pos[order[-1]]
        np.minimum(gap, (x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2, out=gap)
        order.append(gap.argmax())
    return np.concatenate([order, np.setdiff1d(np.arange(len(pos)), order)])


class Jaw:
    """Points in an order in which each level is the start of the one before."""

    def __init__(self, mesh):
        points = posed(mesh)
        self.order = farthest_first(points[:, :3])
        self.points, self.y = torch.from_numpy(points[self.order]), mesh.y[self.order]
        levels = [points[self.order[:size], :3] for size in (None, *SIZES)]
        self.links = []
        for fine, coarse in pairwise(levels):
            gap, up = cKDTree(coarse).query(fine, 3)
            weight = 1 / (gap**2 + 1e-8)
            weight = (weight / weight.sum(1, keepdims=True)).astype(np.float32)
            down = cKDTree(fine).query(coarse, NEIGHBORS)[1]
            self.links.append([*map(torch.from_numpy, (down, up, weight))])


def collate(jaws, points):
    """The network's arguments: the points, and for each level which points of the one
    before it keeps, their neighbours there, and the way back with its weights."""
    levels, sizes = [], [len(p) for p in points]
    for level, size in enumerate(SIZES):
        parts = []
        for number, jaw in enumerate(jaws):
            start, (down, up, weight) = sum(sizes[:number]), jaw.links[level]
            kept = torch.arange(size) + start
            parts.append((kept, down + start, up + number * size, weight))
        levels.append([*map(torch.cat, zip(*parts))])
        sizes = [size] * len(jaws)
    return torch.cat(points), levels


class NeighborMax(Aggregation):
    """Every point has equally many neighbours, so a view replaces the slow scatter."""

    def forward(self, x, index=None, ptr=None, dim_size=None, dim=-2):
        return x.view(dim_size, NEIGHBORS, -1).max(1).values


class PointNet2(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for before, width in zip((6, *WIDTHS), WIDTHS):
            local = MLP([before + 3, width, width], plain_last=False)
            self.down.append(PointNetConv(local, None, False, aggr=NeighborMax()))
            after = max(before, WIDTHS[0])
            self.up.append(MLP([width + before, after, after], plain_last=False))
        self.whole = nn.Linear(WIDTHS[-1], WIDTHS[-1])
        self.head = nn.Linear(WIDTHS[0], NUM_CLASSES)

    def forward(self, x, levels):
        pos, skips = x[:, :3], []
        for conv, (kept, down, _, _) in zip(self.down, levels):
            skips.append(x)
            target = torch.arange(len(kept)).repeat_interleave(NEIGHBORS)
            scaled = pos * (SIZES[len(skips) - 1] ** 0.5 / 4)  # Offsets of about 1.
            edge_index = torch.stack([down.flatten(), target])
            x, pos = conv((x, None), (scaled, scaled[kept]), edge_index), pos[kept]
        x = x.unflatten(0, (-1, SIZES[-1]))
        x = (x + self.whole(x.amax(1, keepdim=True))).flatten(0, 1)
        for mlp, skip, (_, _, up, weight) in [*zip(self.up, skips, levels)][::-1]:
            near = x.index_select(0, up.flatten()).unflatten(0, up.shape)
            x = (near * weight[..., None].to(x)).sum(1)
            x = mlp(torch.cat([x, skip.to(x)], 1))
        return self.head(x)


def train(folder, seconds, seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    jaws = [Jaw(read_labelled_mesh(path)) for path in sorted(folder.glob('*.vtp'))]

    def augmented(jaw):
        turn = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix()
        y = jaw.y
        if rng.random() < 0.5:
            turn[0], y = -turn[0], (NUM_CLASSES - y) % NUM_CLASSES
        points = jaw.points.view(-1, 2, 3) @ torch.from_numpy(turn).float()
        points[:, 0] = points[:, 0] * (1 + 0.06 * torch.randn(3)) + 0.05 * torch.randn(
            3
        )
        return points.flatten(1), y

    def draw():
        some = rng.choice(jaws, BATCH, replace=False)
        points, y = zip(*map(augmented, some))
        return *collate(some, points), torch.cat(y)

    model, labels = PointNet2(), torch.cat([jaw.y for jaw in jaws])
    return fit(
        model, [{'params': model.parameters(), 'lr': 8e-3}], draw, labels, seconds
    )


@torch.no_grad()
def predict(model, mesh, source):
    jaw = Jaw(mesh)
    with mixed_precision():
        y = model(*collate([jaw], [jaw.points])).argmax(1).numpy()
    return y[jaw.order.argsort()]

"""Reading and NoMeFormer's transforms on a synthetic textured OBJ of 1M faces."""

import argparse
import tempfile

import torch_geometric.transforms as T
import trimesh
from common import seconds
from sklearn.cluster import KMeans
from torch_geometric.utils import scatter

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import SyntheticTown
from torch_geometric_mesh.geometry import kmeans, used_vertices
from torch_geometric_mesh.io import read_mesh

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--faces', type=int, default=1_000_000)
faces = parser.parse_args().faces

with tempfile.TemporaryDirectory() as root:
    [path] = SyntheticTown(root, num_tiles=(1, 0, 0), faces_per_tile=faces).paths
    mesh = read_mesh(path)
    print(f'{mesh.num_nodes:,} faces, {path.stat().st_size / 1e6:.0f} MB')

    ours = seconds(lambda: read_mesh(path))
    peer = seconds(lambda: trimesh.load(path), 2)
    lean = seconds(lambda: trimesh.load(path, process=False), 2)
    print(f'read_mesh {ours:.2f} s, trimesh.load {peer:.2f} s: {peer / ours:.1f}x')
    print(f'  trimesh.load(process=False) {lean:.2f} s: {lean / ours:.1f}x')

    points = mesh.pos[used_vertices(mesh.welded_face)[0]]
    reference = KMeans(300, random_state=0)
    ours = seconds(lambda: MT.KMeansClusters(300)(mesh))
    other = seconds(lambda: reference.fit(points.numpy()), 1)
    label = kmeans(points, 300)
    offsets = points - scatter(points.double(), label, reduce='mean')[label]
    excess = offsets.square().sum() / reference.inertia_ - 1
    print(
        f'KMeansClusters {ours:.2f} s, scikit-learn {other:.2f} s: '
        f'{other / ours:.1f}x, inertia {excess:+.1%}'
    )

    steps = T.Compose(
        [MT.KMeansClusters(300), MT.TextureStats(), MT.FaceGeomFeatures()]
    )
    ours = seconds(lambda: steps(mesh))
    print(f"three transforms {ours:.2f} s: {ours / peer:.2f} of trimesh's load")

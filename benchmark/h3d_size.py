"""Peak memory to process and load a synthetic set of H3D's size."""

import tempfile
import time

import torch_geometric.transforms as T
from common import in_new_process, resident_gb

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import SyntheticTown


def load(root, pre_transform):
    start = time.perf_counter()
    size = {'num_tiles': (43, 0, 0), 'faces_per_tile': 226_000}
    dataset = SyntheticTown(root, pre_transform=pre_transform, **size)
    faces = sum(mesh.num_nodes for mesh in dataset)
    took = time.perf_counter() - start
    peak = resident_gb()
    return f'{len(dataset)} tiles, {faces:,} faces, {took:.0f} s, peak {peak:.1f} GB'


if __name__ == '__main__':
    steps = T.Compose([MT.KMeansClusters(300), MT.TextureStats()])
    with tempfile.TemporaryDirectory() as root:
        print('write the files:', in_new_process(load, root, None))
        print('process and load:', in_new_process(load, root, steps))
        print('load the cache:', in_new_process(load, root, steps))

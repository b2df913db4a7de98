"""Readers, writers and datasets."""

import igl
import meshio
import numpy as np
import pyminiply
import stl_reader
import torch
import trimesh
from torch_geometric.io import read_off
from torch_geometric.utils import from_trimesh

from torch_geometric_mesh.datasets import MeshFolder
from torch_geometric_mesh.io import (
    inspect_mesh,
    read_labels,
    read_mesh,
    write_labels,
    write_mesh,
)


def readers(path):
    peers = {'trimesh': lambda: trimesh.load(path, process=False)}
    if not path.endswith('.glb'):
        peers['libigl'] = lambda: igl.read_triangle_mesh(path)
    if path.endswith('.ply'):
        peers['pyminiply'] = lambda: pyminiply.read(path)
    if path.endswith('.stl'):
        peers['stl-reader'] = lambda: stl_reader.read(path)
    if path.endswith('.off'):
        peers['PyG'] = lambda: read_off(path)
    return peers


def writers(path, pos, face, text):
    options = {'encoding': 'ascii'} if text else {}
    peers = {
        'trimesh': lambda: trimesh.Trimesh(pos, face, process=False).export(
            path, **options
        )
    }
    if path.endswith(('.obj', '.off')) or text:
        peers['libigl'] = lambda: igl.write_triangle_mesh(path, pos, face)
    elif path.endswith('.ply'):
        cells = [('triangle', face.astype(np.int32))]
        peers['meshio'] = lambda: meshio.write_points_cells(path, pos, cells)
    return peers


def summary(path):
    mesh = trimesh.load(path)
    return mesh.bounds, mesh.area, mesh.body_count, mesh.is_watertight


def rows(case):
    folder, (pos, face) = case.folder, case.arrays
    for label in ('OBJ', 'OFF', 'text PLY', 'binary PLY', 'STL', 'GLB'):
        suffix, text = label[-3:].lower(), label == 'text PLY'
        path, other = (str(folder / f'{name}.{suffix}') for name in 'ab')
        yield (
            f'write {label}',
            lambda p=other, t=text: write_mesh(case.bare, p, ascii=t),
            writers(other, pos, face, text),
        )
        # A peer writes the file, with the digits that most programs give.
        writers(path, pos, face, text)['trimesh']()
        yield f'read {label}', lambda p=path: read_mesh(p), readers(path)

    y, path = case.mesh.y, folder / 'data/a.txt'
    write_labels(y, path)
    yield (
        'write labels',
        lambda: write_labels(y, path),
        {'NumPy': lambda: y.numpy().tofile(path, '\n')},
    )
    yield (
        'read labels',
        lambda: read_labels(path),
        {'NumPy': lambda: np.loadtxt(path, np.int64)},
    )
    obj = (folder / 'a.obj').replace(folder / 'data/a.obj')
    yield 'inspect_mesh', lambda: inspect_mesh(obj), {'trimesh': lambda: summary(obj)}

    def process():
        data = from_trimesh(trimesh.load(obj, process=False))
        data.y = torch.from_numpy(np.loadtxt(path, np.int64))
        torch.save(data, folder / 'peer.pt')
        return load()

    def load():
        return torch.load(folder / 'peer.pt', weights_only=False)

    def dataset(fresh):
        return MeshFolder(
            folder / 'data', val_fraction=0, force_reload=fresh, log=False
        )[0]

    yield 'dataset, first use', lambda: dataset(True), {'trimesh + PyG': process}
    yield 'dataset, cached', lambda: dataset(False), {'torch.load': load}

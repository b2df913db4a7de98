"""MeshFormer's geometry and attention, against their peers, with equal results."""

import argparse
import time

import igl
import numpy as np
import potpourri3d
import robust_laplacian
import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
import trimesh
from common import data_path, in_new_process, resident_gb, seconds
from scipy.sparse.linalg import eigsh

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.geometry import geodesic_distance, heat_kernel_signature
from torch_geometric_mesh.io import read_mesh
from torch_geometric_mesh.nn import MeshFormer, RangePattern


def shape(name, subdivisions=0):
    mesh = read_mesh(data_path(name))
    pos, face = mesh.file_pos.numpy(), mesh.face.T.contiguous().numpy()
    for _ in range(subdivisions):
        pos, face = trimesh.remesh.subdivide(pos, face)
    return pos, face


ALIEN, PLANE, ANIMAL = (
    'coseg_aliens/train/1.obj',
    'labeled_psb/Airplane/61.off',
    'labeled_psb/FourLeg/381.off',
)


def hks(pos, face):
    def peer():
        stiffness, mass = robust_laplacian.mesh_laplacian(pos, face)
        values, vectors = eigsh(stiffness, 128, mass, sigma=-1e-8)
        return vectors**2 @ np.exp(-np.outer(values, times))

    def ours():
        return heat_kernel_signature(pos, face.T, times=times, normalize=False).numpy()

    times = np.geomspace(0.006, 0.5, 16) * trimesh.Trimesh(pos, face).area
    error = np.abs(ours() / peer() - 1).max()
    time.sleep(1)  # The peer's BLAS threads spin for a while.
    a, b = seconds(ours), seconds(peer)
    print(
        f'HKS, {len(pos):6} vertices: {a:.3f} s against {b:.3f} s, '
        f'{b / a:.1f}x; largest difference {error:.1e}'
    )


def distances(pos, face):
    def peer():
        solver = potpourri3d.MeshHeatMethodDistanceSolver(pos, face)
        return np.stack([solver.compute_distance(source) for source in sources])

    def ours():
        return geodesic_distance(pos, face.T, sources).numpy()

    sources = np.linspace(0, len(pos) - 1, 512).astype(int)
    found, other, everywhere = ours(), peer(), np.arange(len(pos))
    exact = np.stack(
        [
            igl.exact_geodesic(pos, face, VS=sources[[i]], VT=everywhere)
            for i in (0, 256)
        ]
    )
    errors = [
        np.abs(d[[0, 256]][exact > 0] / exact[exact > 0] - 1).mean()
        for d in (found, other)
    ]
    a, b = seconds(ours), seconds(peer, 1)
    print(
        f'512 sources, {len(pos):6} vertices: {a:.3f} s against {b:.3f} s, '
        f'{b / a:.1f}x; mean error {errors[0]:.1%} against {errors[1]:.1%}'
    )


def attention(pos, face):
    mesh = MT.GeodesicRadius(4096)(MeshData.from_coordinates(pos, face.T))
    qkv = [torch.randn(4096, 4, 32, requires_grad=True) for _ in range(3)]
    # The baseline gets its masks ready-made, and none where a range holds everything.
    masks = [mesh.tokens.masks(scale)[0] for scale in range(4)]
    biases = [None if mask.all() else mask.float().log() for mask in masks]

    def ours():
        tokens = mesh.tokens  # Without the tiles of an earlier pass.
        return sum(RangePattern(tokens, scale).attend(*qkv) for scale in range(4))

    def dense():
        heads = [x.transpose(0, 1)[None] for x in qkv]
        out = sum(F.scaled_dot_product_attention(*heads, bias) for bias in biases)
        return out[0].transpose(0, 1)

    torch.testing.assert_close(ours(), dense(), atol=1e-4, rtol=1e-4)
    shares = [f'{mask.float().mean():.0%}' for mask in masks]
    for label, finish in [
        ('forward', lambda x: x),
        ('with backward', lambda x: x.sum().backward()),
    ]:
        a, b = (seconds(lambda f=f, g=finish: g(f()), 10) for f in (ours, dense))
        print(
            f'four ranges {shares}, {label}: {a:.3f} s against {b:.3f} s, {b / a:.1f}x'
        )


def million():
    pos, face = shape('labeled_psb/FourLeg/383.off')
    while len(face) < 1_000_000:
        pos, face = trimesh.remesh.subdivide(pos, face)
    start = time.perf_counter()
    steps = T.Compose([MT.HeatKernelSignature(), MT.GeodesicRadius(512)])
    mesh = steps(MeshData.from_coordinates(pos, face.T))
    MeshFormer(8)(mesh.pos, mesh.tokens, mesh.hks).sum().backward()
    took = time.perf_counter() - start
    return (
        f'{len(face):,} faces, HKS, 512 tokens and a training step: '
        f'{took:.0f} s, peak {resident_gb():.1f} GB'
    )


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'parts', nargs='*', default=['hks', 'distance', 'attention', 'memory']
    )
    parts = parser.parse_args().parts
    if 'hks' in parts:
        for case in [(ALIEN, 0), (PLANE, 0), (PLANE, 1), (ALIEN, 3)]:
            hks(*shape(*case))
    if 'distance' in parts:
        for case in [(ALIEN, 0), (ANIMAL, 0), (PLANE, 1)]:
            distances(*shape(*case))
    if 'attention' in parts:
        for name in (ANIMAL, PLANE):
            attention(*shape(name))
    if 'memory' in parts:
        print(in_new_process(million))

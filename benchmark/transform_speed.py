"""Times the five transforms of the two papers against the best libraries for each.

The shapes are real. They have no texture, so a real photograph is projected onto them.
"""

import argparse
from functools import partial
from types import SimpleNamespace

import igl
import numpy as np
import potpourri3d
import robust_laplacian
import torch
from common import data_path
from PIL import Image
from race import SHAPES, race, report, require, shape
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans, MiniBatchKMeans

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.geometry import farthest_points

PHOTOGRAPH = 'herault/test/farm_719056_6242632.jpg'
CLUSTERS, TOKENS, EIGENPAIRS = 300, 512, 128
RATIOS = np.array([1 / 8, 1 / 4, 1 / 2, 1])


def load(size):
    """The mesh for the transforms, and the same as arrays for the libraries."""
    pos, face = shape(size)
    mesh = MeshData.from_coordinates(pos, face.T)
    pos = mesh.pos.double().numpy()
    flat = pos[:, np.ptp(pos, axis=0).argsort()[1:]]
    flat = 0.01 + 0.98 * (flat - flat.min(0)) / np.ptp(flat, axis=0)
    mesh.uv = torch.from_numpy(flat[face]).float()
    mesh.texture_paths = [str(data_path(PHOTOGRAPH))]
    return SimpleNamespace(mesh=MT.KMeansClusters(CLUSTERS)(mesh), pos=pos, face=face)


def group_means(values, group):
    sums = [np.bincount(group, column) for column in values.T]
    return np.stack(sums, 1) / np.maximum(np.bincount(group), 1)[:, None]


def clusters(case):
    def peer(kind):
        fit = kind(CLUSTERS, n_init=1, random_state=0).fit(case.pos.astype(np.float32))
        a, b, c = fit.labels_[case.face.T]
        return np.where(b == c, b, a)

    def inertia(cluster):
        place = case.pos[case.face].mean(1)
        return np.square(place - group_means(place, cluster)[cluster]).sum()

    def check(ours, theirs):
        excess = inertia(ours.cluster.numpy()) / inertia(theirs) - 1
        require('inertias', excess, 0.1)
        return f'our inertia is {excess:+.1%}'

    peers = {kind.__name__: partial(peer, kind) for kind in (KMeans, MiniBatchKMeans)}
    return MT.KMeansClusters(CLUSTERS), peers, check


def features(case):
    pos, face, cluster = case.pos, case.face, case.mesh.cluster.numpy()

    def peer():
        out = np.empty((len(face), 16), np.float32)
        out[:, 0] = igl.doublearea(pos, face) / 2
        out[:, 1:4] = normal = igl.per_face_normals(pos, face, np.zeros(3))
        other = igl.triangle_triangle_adjacency(face)[0]
        cosine = np.einsum('fd,fkd->fk', normal, normal.take(other, 0))
        out[:, 4:7] = np.where(other < 0, 0, np.arccos(cosine.clip(-1, 1)))
        center = group_means(igl.barycenter(pos, face), cluster).take(cluster, 0)
        out[:, 7:] = (pos.take(face, 0) - center[:, None]).reshape(-1, 9)
        return out

    def check(ours, theirs):
        error = np.abs(ours.x.numpy() - theirs).max(0) / np.abs(theirs).max(0)
        return require('features', error.max(), 1e-3)

    return MT.FaceGeomFeatures(), {'libigl + NumPy': peer}, check


def repeat_ranges(first, last):
    """The whole numbers from each first to its last, and the range of each."""
    count = np.maximum(last - first + 1, 0).astype(np.int64)
    owner = np.repeat(np.arange(len(count)), count)
    shift = first.astype(np.int64) - (count.cumsum() - count)
    return np.arange(len(owner)) + shift[owner], owner


def texture(case):
    def peer():
        """Cuts each triangle into rows of pixels, and sums the pixels face by face."""
        image = np.asarray(Image.open(case.mesh.texture_paths[0]).convert('RGB'))
        (height, width), (u, v) = image.shape[:2], case.mesh.uv.double().numpy().T
        x, y = u * width - 0.5, (1 - v) * height - 0.5
        row, face = repeat_ranges(np.ceil(y.min(0)), np.floor(y.max(0)))
        x0, y0 = x.take(face, 1), y.take(face, 1)
        with np.errstate(divide='ignore', invalid='ignore'):
            along = (row - y0) / (np.roll(y0, 1, 0) - y0)
            along[(along < 0) | (along > 1)] = np.nan
        cross = x0 + along * (np.roll(x0, 1, 0) - x0)
        left, right = np.ceil(np.fmin.reduce(cross)), np.floor(np.fmax.reduce(cross))
        place, span = repeat_ranges(row * width + left, row * width + right)
        count = np.bincount(face[span], minlength=len(u.T))
        full = count > 0
        pixels = image.reshape(-1, 3).take(place, 0).T.astype(np.float32, order='C')
        mean, square = (
            np.add.reduceat(values, (count.cumsum() - count)[full], 1, float)
            / count[full]
            for values in (pixels, pixels * pixels)
        )
        out = np.zeros((len(count), 6), np.float32)
        out[full] = np.concatenate([mean, np.sqrt((square - mean * mean).clip(0))]).T
        middle = (np.rint(z[:, ~full].mean(0)).astype(int) for z in (y, x))
        out[~full, :3] = image[tuple(middle)]
        return out / 255

    def check(ours, theirs):
        return require('statistics', np.abs(ours.tex.numpy() - theirs).mean(), 1e-5)

    return MT.TextureStats(), {'Pillow + NumPy': peer}, check


def signature(case):
    times = np.geomspace(np.log(1e4) / (4 * np.pi * EIGENPAIRS), 0.5, 16)

    def peer():
        stiffness, mass = robust_laplacian.mesh_laplacian(case.pos, case.face)
        values, vectors = eigsh(stiffness, EIGENPAIRS, mass / mass.sum(), sigma=-1e-6)
        return (vectors**2 @ np.exp(-np.outer(values, times)))[case.face].mean(1)

    def check(ours, theirs):
        return require('signatures', np.abs(ours.hks.numpy() / theirs - 1).max(), 1e-3)

    return MT.HeatKernelSignature(EIGENPAIRS), {'robust_laplacian + eigsh': peer}, check


def ranges(case):
    pos, face = case.pos, case.face
    # The peer is spared the sampling, and the search for each vertex's nearest tokens.
    tokens = farthest_points(pos, TOKENS).numpy()
    # At its default time, heat underflows on a fine mesh before it reaches the far end.
    edges_across = np.linalg.norm(np.ptp(pos, axis=0)) / igl.avg_edge_length(pos, face)
    t_coef = max(edges_across / 150, 1) ** 2

    def peer():
        solver = potpourri3d.MeshHeatMethodDistanceSolver(pos, face, t_coef)
        distances = map(solver.compute_distance, tokens)
        return np.stack(
            [np.searchsorted(RATIOS * d.max(), d[tokens]) for d in distances]
        )

    def check(ours, theirs):
        _, i, j = np.intersect1d(ours.token_group[:, 0], tokens, return_indices=True)
        require('tokens', 1 - len(i) / len(tokens), 0.1)
        level = ours.tokens.levels()[0].numpy()
        share = (level[np.ix_(i, i)] != theirs[np.ix_(j, j)]).mean()
        require('ranges', share, 0.05)
        return f'{1 - share:.1%} of pairs are in the same range'

    return MT.GeodesicRadius(TOKENS), {'potpourri3d': peer}, check


ROWS = {
    'KMeansClusters': clusters,
    'FaceGeomFeatures': features,
    'TextureStats': texture,
    'HeatKernelSignature': signature,
    'GeodesicRadius': ranges,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('rows', nargs='*', help=f'any of {", ".join(ROWS)}')
    parser.add_argument('--sizes', nargs='+', default=list(SHAPES), choices=SHAPES)
    args = parser.parse_args()
    rows, small = args.rows or list(ROWS), load('10k')
    for row in rows:
        ROWS[row](small)[0](small.mesh)
    for size in args.sizes:
        case, total = load(size), np.zeros(2)
        print(f'{len(case.face):,} faces')
        for row in rows:
            transform, peers, check = ROWS[row](case)
            times, results = race(partial(transform, case.mesh), *peers.values())
            best = int(np.argmin(times[1:]))
            note = f'{list(peers)[best]}; {check(results[0], results[1 + best])}'
            target = 3 if (row, size) == ('GeodesicRadius', '1M') else 2
            report(row, times[0], times[1 + best], target, note)
            total += times[0], times[1 + best]
        if len(rows) > 1:
            report('together', *total, 2, '')


if __name__ == '__main__':
    main()

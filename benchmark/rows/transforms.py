"""Transforms. Where no library has one, the baseline is NumPy, SciPy or trimesh."""

import igl
import numpy as np
import potpourri3d
import robust_laplacian
import scipy.ndimage
import torch
import torch_geometric.transforms as T
import trimesh
from PIL import Image
from scipy.sparse.linalg import eigsh
from scipy.spatial import cKDTree
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from torch_geometric.data import Data

import torch_geometric_mesh.transforms as MT

PAIRS = 32  # Eigenpairs and geodesic sources: the peers take minutes for the defaults.


def geometry(pos, face):
    def mesh():
        return trimesh.Trimesh(pos, face, process=False)

    def features():
        fresh = mesh()
        return fresh.area_faces, fresh.face_adjacency_angles, fresh.triangles

    def eigenpairs():
        stiffness, mass = robust_laplacian.mesh_laplacian(pos, face)
        return eigsh(stiffness, PAIRS, mass, sigma=-1e-8)

    def distances():
        solver = potpourri3d.MeshHeatMethodDistanceSolver(pos, face)
        return [solver.compute_distance(v) for v in face[:: len(face) // PAIRS, 0]]

    def heights():
        place = mesh().triangles_center
        for cell in cells:
            at = tuple(((place[:, :2] - place[:, :2].min(0)) / cell).astype(int).T)
            for sign in (1, -1):
                low = np.full([a.max() + 1 for a in at], np.inf)
                np.minimum.at(low, at, sign * place[:, 2])
                yield sign * place[:, 2] - scipy.ndimage.minimum_filter(low, 3)[at]

    def orient():
        oriented, part = igl.bfs_orient(face)
        return igl.orient_outward(pos, oriented, part.reshape(-1, 1))

    def normalize():
        fresh = mesh()
        return (pos - fresh.centroid) / fresh.area**0.5

    def patches():
        """Clusters at two sizes and the face features, but none of the others."""
        place = mesh().triangles_center
        return features(), [
            cKDTree(place[::n]).query(place, workers=-1) for n in (6, 48)
        ]

    cells = np.ptp(pos, axis=0).max() / np.array([256, 64, 16])
    adjacency = {
        'trimesh': lambda: trimesh.graph.face_adjacency(face),
        'libigl': lambda: igl.triangle_triangle_adjacency(face),
    }
    k_means = {'scikit-learn': lambda: MiniBatchKMeans(300, random_state=0).fit(pos)}
    spectrum = {'robust_laplacian + eigsh': eigenpairs}
    yield MT.FaceAdjacency(), adjacency
    yield MT.ToFaceGraph(), adjacency
    yield MT.FaceGeomFeatures(), {'trimesh': features}
    yield MT.KMeansClusters(300), k_means
    yield MT.LocalHeights(cells.tolist()), {'NumPy + SciPy': lambda: list(heights())}
    yield MT.OrientFaces(), {'libigl': orient}
    yield MT.NormalizeArea(), {'trimesh': normalize}
    yield MT.AlignAxes(), {'scikit-learn': lambda: PCA().fit_transform(pos)}
    yield MT.ShapePyramid(), {'trimesh + k-d tree': patches}
    yield MT.ScenePyramid(), {'trimesh + k-d tree': patches}
    yield MT.HeatKernelSignature(PAIRS), spectrum
    yield MT.LaplacianEigenvectors(PAIRS - 1), spectrum
    yield MT.GeodesicRadius(PAIRS), {'potpourri3d': distances}


def texture(mesh):
    def sample(count):
        """Takes fixed points, which is less work than all of a face's pixels."""
        weights = np.random.default_rng(0).dirichlet([1, 1, 1], count).astype('f4')
        for number, path in enumerate(mesh.texture_paths):
            image = np.asarray(Image.open(path).convert('RGB'))
            uv = weights @ mesh.uv[mesh.texture_id == number].numpy()
            column, row = (uv * (np.array(image.shape[1::-1], 'f4') - 1)).astype(int).T
            yield image[-1 - row, column]

    def statistics():
        return [(x.mean(0, np.float32), x.std(0, np.float32)) for x in sample(8)]

    yield MT.TextureStats(), {'Pillow + NumPy': statistics}
    yield MT.TextureSamples(), {'Pillow + NumPy': lambda: list(sample(16))}


def augmentation(mesh):
    plain, count = Data(pos=mesh.pos, face=mesh.face), mesh.num_nodes

    def pyg(*steps):
        return {'PyG': lambda: T.Compose(list(steps))(plain)}

    def cut(choose):
        def run():
            fresh = trimesh.Trimesh(
                mesh.pos.numpy(), mesh.face.T.numpy(), process=False
            )
            return fresh.submesh([choose(fresh)], append=True, repair=False)

        return {'trimesh': run}

    def ball(size):
        def choose(fresh):
            gap = np.square(fresh.triangles_center - fresh.triangles_center[0]).sum(1)
            return gap.argpartition(size)[:size]

        return cut(choose)

    yield MT.RandomRotate3D(), pyg(*(T.RandomRotate(45, axis) for axis in range(3)))
    yield MT.RandomStretch(), pyg(T.RandomShear(0.2))
    yield MT.RandomMirror(p=1), pyg(T.RandomFlip(0, p=1))
    yield MT.GaussianJitter(), pyg(T.RandomJitter(0.01))
    yield MT.RandomWarp(), pyg(T.RandomJitter(0.01))
    yield MT.RandomCrop(512), ball(512)
    yield MT.RandomClusterCrop(50), ball(count // 6)
    yield (
        MT.RandomFaceDrop(),
        cut(lambda _: np.flatnonzero(np.random.rand(count) < 0.5)),
    )
    yield MT.RandomFeatureScale(), {'torch': lambda: mesh.x * torch.randn(()).exp()}
    yield (
        MT.HeatKernelNoise(),
        {'torch': lambda: mesh.hks**1.1 * (0.05 * torch.randn_like(mesh.hks)).exp()},
    )
    yield (
        MT.TextureJitter(drop=0),
        {'torch': lambda: (mesh.texels * torch.rand(3)).round().clamp(max=255).byte()},
    )


def rows(case):
    mesh = MT.KMeansClusters(300)(case.bare)
    full = mesh.clone()
    full.x, full.hks = torch.rand(2, mesh.num_nodes, 16)
    full.texels = torch.randint(256, (mesh.num_nodes, 16, 3), dtype=torch.uint8)
    needs_features = (MT.RandomFeatureScale, MT.HeatKernelNoise, MT.TextureJitter)
    jobs = [(*row, mesh) for row in geometry(*case.arrays)]
    jobs += [(*row, case.mesh) for row in texture(case.mesh)]
    for transform, peers in augmentation(full):
        jobs.append(
            (transform, peers, full if isinstance(transform, needs_features) else mesh)
        )
    for transform, peers, data in jobs:
        yield type(transform).__name__, lambda t=transform, d=data: t(d), peers

import math

import numpy as np
import pytest
import scipy.linalg
import torch
from meshes import BROKEN, cube, grid, join, moved, plain, soup, sphere

from torch_geometric_mesh.geometry import laplacian, laplacian_eigenpairs


def test_laplacian_of_one_triangle_by_hand():
    data = plain([[0, 0, 0], [2, 0, 0], [9, 9, 9], [0, 2, 0]], [[0, 1, 3]])
    stiffness, mass = laplacian(data.pos, data.face)
    expected = [[2, -1, 0, -1], [-1, 1, 0, 0], [0, 0, 0, 0], [-1, 0, 0, 1]]
    np.testing.assert_allclose(2 * stiffness.toarray(), expected, atol=1e-12)
    np.testing.assert_allclose(mass, [2 / 3, 2 / 3, 0, 2 / 3])


def test_laplacian_is_semidefinite_on_broken_meshes(broken):
    stiffness, mass = laplacian(broken.pos, broken.face)
    dense = stiffness.toarray()
    np.testing.assert_allclose(dense, dense.T, atol=1e-9)
    np.testing.assert_allclose(dense.sum(1), 0, atol=1e-8)
    assert np.linalg.eigvalsh(dense).min() > -1e-8 and mass.min() >= 0


@pytest.mark.parametrize(
    'data, count',
    [
        (sphere(3), 40),  # Eigenvalues in groups of up to five.
        (grid(30, 25, noise=0.3), 128),
        (grid(400, 1), 20),
        (grid(9, 8), 2),
        (join(sphere(2), moved(sphere(3), 9.0, 2)), 30),
        (cube(), 128),
    ],
)
def test_eigenpairs_equal_a_dense_solver(data, count):
    stiffness, mass = laplacian(data.pos, data.face)
    expected = scipy.linalg.eigvalsh(stiffness.toarray(), np.diag(mass))[:count]
    values, vectors = (
        x.numpy() for x in laplacian_eigenpairs(data.pos, data.face, count)
    )
    np.testing.assert_allclose(values, expected, rtol=1e-4, atol=1e-9)
    gram = vectors.T @ (mass[:, None] * vectors)
    np.testing.assert_allclose(gram, np.eye(len(values)), atol=1e-4)
    energy = vectors.T @ stiffness @ vectors
    np.testing.assert_allclose(energy, np.diag(values), atol=1e-3 * values.max())


def test_a_soup_has_its_surfaces_spectrum():
    spectra = [
        laplacian_eigenpairs(d.pos, d.face, 4)[0] for d in (soup(sphere(3)), sphere(3))
    ]
    torch.testing.assert_close(*spectra)
    assert spectra[0][1:].tolist() == pytest.approx([2, 2, 2], rel=0.01)


def test_nan_is_refused():
    data = BROKEN['one face']
    with pytest.raises(ValueError, match='NaN'):
        laplacian(data.pos * math.nan, data.face)

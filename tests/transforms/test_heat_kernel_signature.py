import math

import pytest
import torch
from meshes import grid, join, moved, sphere, tetrahedron, with_unused_vertex

import torch_geometric_mesh.transforms as MT


def hks(data, **options):
    return MT.HeatKernelSignature(**options)(data).hks


def test_a_sphere_is_within_two_percent_of_the_analytic_value():
    radius, times = 2, [0.4, 1, 4, 20]
    exact = [
        sum((2 * n + 1) * math.exp(-n * (n + 1) * t / radius**2) for n in range(99))
        / (4 * math.pi * radius**2)
        for t in times
    ]
    found = hks(moved(sphere(4), scale=radius), times=times, normalize=False)
    assert (found / torch.tensor(exact) - 1).abs().max() < 0.02


@pytest.mark.parametrize('scale', [1e-3, 1e3])
def test_unit_and_pose_do_not_matter(scale):
    data = grid(25, 25, noise=0.2)
    expected = hks(data)
    found = hks(MT.RandomRotate3D(180)(moved(data, scale=scale)))
    assert expected.shape == (1250, 16) and expected[:, 0].std() > 0.1
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=0)


def test_islands_do_not_use_up_the_spectrum():
    main = grid(10, 10, noise=0.2)
    islands = [moved(tetrahedron(), (20.0 + 5 * i, 0, 0)) for i in range(200)]
    found = hks(join(main, *islands))
    torch.testing.assert_close(found[:200], hks(main), rtol=1e-4, atol=0)
    torch.testing.assert_close(found[-4:], hks(tetrahedron()), rtol=1e-4, atol=0)


def test_slivers_are_finite_and_not_constant():
    data = grid(30, 30)
    data.pos = data.pos * torch.tensor([1, 1e-5, 1])
    found = hks(data)
    assert found.isfinite().all() and found[:, 0].std() > 0.01


@pytest.mark.parametrize('faces', [1, 5, 50_000])
def test_one_setting_serves_every_size(faces):
    data = grid(250, 100, noise=0.1)
    data.face = data.face[:, :faces]
    mesh = MT.GeodesicRadius(64)(MT.HeatKernelSignature()(data))
    assert mesh.hks.shape == (faces, 16) and (mesh.hks > 0.99).all()
    assert len(mesh.token_group) == min(64, len(data.face.unique()))


@pytest.mark.parametrize('at', [0, 20, 49])
def test_an_unused_vertex_changes_nothing(at):
    data = grid(6, 6, noise=0.2)
    assert torch.equal(hks(with_unused_vertex(data, at)), hks(data))


def test_eigenvectors_of_a_strip_are_cosines():
    mesh = MT.LaplacianEigenvectors(2)(grid(60, 1))
    x = mesh.centroids()[:, :1] * torch.tensor([1, 2]) * math.pi / 60
    sign = mesh.eigenvectors[0].sign()
    torch.testing.assert_close(
        mesh.eigenvectors * sign, 2**0.5 * x.cos(), atol=0.02, rtol=0
    )
    assert not MT.LaplacianEigenvectors(8)(tetrahedron()).eigenvectors[:, 3:].any()

import pytest
import torch
from meshes import grid, soup, sphere

from torch_geometric_mesh.data import as_mesh
from torch_geometric_mesh.geometry import clean_probabilities, label_pieces


def rows(y, lead=0.8):
    """Probabilities of three classes, a little different at each face."""
    lead = lead + 0.01 * torch.rand(len(y), 1)
    return torch.eye(3)[y] * lead + (1 - lead) / 3


def cleaned(mesh, probabilities, **options):
    return clean_probabilities(mesh.pos, mesh.welded_face, probabilities, **options)


def test_pieces_are_connected_and_of_one_label():
    mesh = as_mesh(grid(6, 2))
    stripe = mesh.centroids()[:, 0].long() // 2
    assert label_pieces(mesh.face, stripe % 2).equal(stripe)


@pytest.mark.parametrize('stored', ['whole', 'with gaps', 'two-sided'])
def test_speckle_goes_and_a_small_part_stays(stored):
    data = grid(20, 20)
    if stored == 'with gaps':
        data = soup(data)
        data.pos += 1e-4 * torch.randn_like(data.pos)
    if stored == 'two-sided':
        data.face = torch.cat([data.face, data.face.flip(0)], 1)
    mesh = as_mesh(data)
    x, y, _ = mesh.centroids().T
    truth = ((x < 3) & (y < 3)).long()
    wrong = truth.where(((x - 10).abs() > 1) | ((y - 10).abs() > 1), 2)
    out = cleaned(mesh, rows(wrong), min_area=4, reach=0)
    assert out.argmax(1).equal(truth)
    assert torch.allclose(out.sum(1), torch.ones(()))


@pytest.mark.parametrize('edge', ['crease', 'colour', None])
def test_a_border_settles_on_an_edge(edge):
    mesh = as_mesh(grid(20, 10))
    mesh.face[:, ::3] = mesh.face[:, ::3].flip(0)
    x = mesh.centroids()[:, 0]
    truth = (x > 10).long()
    if edge == 'crease':
        mesh.pos[:, 2] = (mesh.pos[:, 0] - 10).abs()
    color = 200.0 * truth[:, None].expand(-1, 3) if edge == 'colour' else None
    out = cleaned(mesh, rows((x > 11).long()), reach=5, color=color)
    wrong = (out.argmax(1) != truth).sum()
    assert wrong == 0 if edge else wrong > 15


@pytest.mark.parametrize('fine', [4, 8])
def test_the_steps_of_a_stand_in_are_evened_at_any_resolution(fine):
    mesh = as_mesh(grid(12 * fine, 12 * fine))
    place = mesh.centroids()[:, :2] / fine
    truth, cell = (place.sum(1) > 12.5).long(), place.long()
    coarse = rows((torch.arange(144) // 12 + torch.arange(144) % 12 > 11).long())
    steps = coarse[cell[:, 0] * 12 + cell[:, 1]]
    before = (steps.argmax(1) != truth).sum()
    assert (cleaned(mesh, steps).argmax(1) != truth).sum() < 0.7 * before


def test_broken_meshes(broken):
    mesh = as_mesh(broken)
    out = cleaned(mesh, rows(torch.arange(mesh.num_nodes) % 3), min_area=0.3)
    assert torch.allclose(out.sum(1), torch.ones(mesh.num_nodes))


@pytest.mark.parametrize('is_valley', [True, False])
def test_ridges_can_be_ignored_whatever_the_winding(is_valley):
    mesh = as_mesh(sphere(4))
    mesh.face[:, ::2] = mesh.face[:, ::2].flip(0)
    height = mesh.pos[:, 2:].clone()
    mesh.pos[:, :2] *= 1 + (0.7 if is_valley else -0.7) * height.abs()
    z = height[mesh.face].mean(0)[:, 0]
    out = cleaned(mesh, rows((z > 0.07).long()), reach=6, concave=True)
    moved = (out.argmax(1) == (z > 0))[(z > 0) & (z < 0.07)].float().mean()
    assert moved > 0.7 if is_valley else moved < 0.3


def test_colours_need_three_channels():
    pos, face = torch.eye(3), torch.tensor([[0], [1], [2]])
    with pytest.raises(ValueError, match=r"'color' must have shape \[F, 3\]"):
        clean_probabilities(pos, face, torch.ones(1, 2) / 2, color=torch.zeros(1, 1))

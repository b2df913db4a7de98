import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from PIL import Image
from torch_geometric.loader import DataLoader

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import Hessigheim3D, SyntheticTown
from torch_geometric_mesh.geometry.adjacency import edge_fans

SMALL = {'num_tiles': (2, 1, 1), 'faces_per_tile': 4000}
TILES = 'Epoch_March2018/Mesh/per-tile/train/t'
VERTICES = ''.join(f'v {513900 + i} {5427000 + i * i} 250\n' for i in range(5))


@pytest.fixture(scope='module')
def town(tmp_path_factory):
    return SyntheticTown(tmp_path_factory.mktemp('town'), **SMALL)


@pytest.fixture
def root(town, tmp_path):
    shutil.copytree(town.raw_dir, tmp_path / 'raw')
    return tmp_path


def test_without_files_it_says_where_to_get_and_put_them(tmp_path):
    with pytest.raises(FileNotFoundError, match=r'uni-stuttgart.*raw.Epoch_March2018'):
        Hessigheim3D(tmp_path)


def test_the_town_has_what_h3d_has(town):
    assert (len(town), town.num_classes) == (2, 11)
    assert torch.cat([mesh.y for mesh in town]).unique().tolist() == list(range(-1, 11))
    mesh = town[0]
    assert mesh.origin[0, 1] > 5e6 and mesh.texture_id.unique().tolist() == [0, 1]
    assert len(mesh.weld.unique()) < mesh.num_vertices
    assert np.diff(edge_fans(mesh.welded_face.numpy())[1]).max() >= 3
    tex = MT.TextureStats()(mesh).tex
    assert tex[mesh.y == 4, :3].mean(0).argmax() == 0  # Roofs are red, trees green.
    assert tex[mesh.y == 7, :3].mean(0).argmax() == 1


def test_the_town_is_seeded(town, tmp_path):
    assert torch.equal(SyntheticTown(tmp_path, **SMALL)[1].file_pos, town[1].file_pos)
    assert not torch.equal(
        SyntheticTown(tmp_path, seed=1, **SMALL)[1].pos[:9], town[1].pos[:9]
    )


def test_colours_are_matched_loosely_and_faces_by_place(save, tmp_path):
    save(f'{TILES}/t.obj', VERTICES + 'f 1 2 3\nf 2 3 4\nf 3 4 5\n')
    faces = 'usemtl a\nf 3 4 5\nusemtl b\nf 1 2 3\nusemtl c\nf 2 3 4\n'
    labelled = save(f'{TILES}/t_labeled.obj', f'mtllib l.mtl\n{VERTICES}{faces}')
    colors = (
        'newmtl a\nKd 0.694 0.792 0.184\nnewmtl b\nKd 0.5 0 0\nnewmtl c\nKd {} 0 0\n'
    )
    save(f'{TILES}/l.mtl', colors.format(0))
    assert Hessigheim3D(tmp_path)[0].y.tolist() == [10, -1, 0]

    save(f'{TILES}/l.mtl', colors.format(0.2))
    with pytest.raises(ValueError, match=r't_labeled\.obj: the colour \[51, 0, 0\]'):
        Hessigheim3D(tmp_path)
    save(f'{TILES}/l.mtl', colors.format(0))
    labelled.write_text(labelled.read_text().replace('f 3 4 5', 'f 1 4 5'))
    with pytest.raises(ValueError, match='face 2 of the textured mesh'):
        Hessigheim3D(tmp_path)


def test_test_tiles_may_lack_labels(root):
    next(root.glob('**/test/*/*_labeled.obj')).unlink()
    assert (Hessigheim3D(root, 'test')[0].y == -1).all()


def cache_times(root):
    return {path: path.stat().st_mtime_ns for path in root.glob('processed/*/*.pt')}


def test_only_a_changed_tile_is_rebuilt(root):
    first = Hessigheim3D(root, pre_transform=MT.TextureStats())
    before = cache_times(root)
    Hessigheim3D(root, pre_transform=MT.TextureStats())
    assert cache_times(root) == before and len(before) == 2

    Image.new('RGB', (4, 4), 'white').save(first[1].texture_paths[0])
    second = Hessigheim3D(root, pre_transform=MT.TextureStats())
    assert (second[1].tex[second[1].texture_id == 0, :3] == 1).all()
    assert len(cache_times(root).items() - before.items()) == 1


def scale_by(factor):
    return lambda data: T.LinearTransformation(factor * torch.eye(3))(data)


@pytest.mark.parametrize(
    'first, second',
    [
        (MT.KMeansClusters(9, seed=0), MT.KMeansClusters(9, seed=1)),
        (scale_by(1.0), scale_by(2.0)),
        (
            T.Compose([T.Constant(1.0, cat=True)]),
            T.Compose([T.Constant(1.0, cat=False)]),
        ),
    ],
)
def test_any_changed_option_rebuilds(root, first, second):
    for transform, files in [(first, 1), (first, 1), (second, 2)]:
        Hessigheim3D(root, 'val', pre_transform=transform)
        assert len(cache_times(root)) == files


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_tampered_cache_runs_no_code(root):
    expected = Hessigheim3D(root, 'val')[0].y
    payload = MakesFolder(root / 'ran')
    torch.save(payload, next(iter(cache_times(root))))
    Path(root, 'processed/pre_transform.pt').write_bytes(pickle.dumps(payload))
    assert torch.equal(Hessigheim3D(root, 'val')[0].y, expected)
    assert not (root / 'ran').exists()


def test_samples_load_in_worker_processes(root):
    crop = T.Compose([MT.RandomClusterCrop(50), MT.FaceGeomFeatures()])
    dataset = Hessigheim3D(root, 'train', crop, MT.KMeansClusters(120), num_workers=2)
    batch = next(iter(DataLoader(dataset, batch_size=2, num_workers=1, timeout=120)))
    assert batch.num_clusters == 100 and batch.validate()

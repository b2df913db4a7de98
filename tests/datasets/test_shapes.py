import io
import shutil
import tarfile
import zipfile

import pytest
import torch
from meshes import cube, tetrahedron

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import COSEG, SUM, HumanBody, LabeledPSB
from torch_geometric_mesh.datasets._download import unpack
from torch_geometric_mesh.datasets._meshcnn import edge_numbers
from torch_geometric_mesh.io import write_labels, write_mesh


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Every address points into a local folder."""
    server = tmp_path / 'server'
    server.mkdir()
    urls = {'meshcnn': f'{server.as_uri()}/all.tar.gz', 'original': server.as_uri()}
    monkeypatch.setattr(HumanBody, 'urls', urls)
    monkeypatch.setattr(COSEG, 'urls', urls)
    monkeypatch.setattr(SUM, 'url', server.as_uri())
    return server


def meshcnn(folder, names=('a', 'b', 'c', 'd')):
    for split, name in [*(('train', name) for name in names), ('test', 'shrec__1')]:
        write_mesh(tetrahedron(), folder / split / f'{name}.obj')
        write_labels(torch.tensor([1, 2, 2, 3, 3, 1]), folder / 'seg' / f'{name}.eseg')


def original_coseg(folder):
    for i in range(10):
        write_mesh(tetrahedron(), folder / 'shapes' / f'{i}.off')
        write_labels(torch.tensor([2, 2, 3, 3]), folder / 'gt' / f'{i}.seg')


def test_edges_count_by_first_appearance_among_kept_faces():
    face = torch.tensor([[5, 1, 3], [5, 1, 9], [3, 1, 0]]).T
    assert edge_numbers(face).T.tolist() == [[0, 1, 2], [0, -1, -1], [1, 3, 4]]


def test_downloads_once_and_says_which_release(offline, tmp_path):
    meshcnn(tmp_path / 'source/human_seg')
    shutil.make_archive(offline / 'all', 'gztar', tmp_path / 'source')
    dataset = HumanBody(tmp_path / 'root', 'test')
    assert repr(dataset) == "HumanBody(1, split='test', release='meshcnn')"
    assert dataset[0].y.tolist() == [1, 2, 1, 0]
    (offline / 'all.tar.gz').unlink()
    assert len(HumanBody(tmp_path / 'root', val_fraction=0)) == 4


@pytest.mark.parametrize('fault', ['missing', 'truncated', 'escapes'])
def test_a_failed_download_leaves_nothing(offline, tmp_path, fault):
    meshcnn(tmp_path / 'source/human_seg')
    archive = offline / 'all.tar.gz'
    if fault == 'truncated':
        shutil.make_archive(offline / 'all', 'gztar', tmp_path / 'source')
        archive.write_bytes(archive.read_bytes()[:-200])
    elif fault == 'escapes':
        with tarfile.open(archive, 'w:gz') as tar:
            tar.addfile(tarfile.TarInfo('../../outside'), io.BytesIO())
    with pytest.raises(OSError, match='download it yourself'):
        HumanBody(tmp_path / 'root')
    assert [path.name for path in (tmp_path / 'root').rglob('*')] == ['raw']


def test_an_archive_in_raw_is_taken(tmp_path):
    meshcnn(tmp_path / 'source/coseg_vases')
    shutil.make_archive(tmp_path / 'root/raw/coseg', 'gztar', tmp_path / 'source')
    assert len(COSEG(tmp_path / 'root', 'vases', 'test')) == 1


def test_original_coseg_downloads_and_splits(offline, tmp_path):
    original_coseg(tmp_path / 'source')
    for part in ('shapes', 'gt'):
        shutil.make_archive(
            offline / 'Large-Vases' / part, 'zip', tmp_path / 'source', part
        )
    root = tmp_path / 'root'
    parts = [
        COSEG(root, 'vases', s, release='original') for s in ('train', 'val', 'test')
    ]
    assert list(map(len, parts)) == [7, 1, 2]
    assert len({path for part in parts for path in part.paths}) == 10
    assert parts[0][0].y.tolist() == [1, 1, 2, 2]  # A shape may lack the first class.
    assert COSEG(root, 'vases', 'test', seed=5).paths == parts[2].paths
    assert (
        len({COSEG(root, 'vases', 'val', seed=seed).paths[0] for seed in range(5)}) > 1
    )

    meshcnn(root / 'raw/coseg_vases')
    with pytest.raises(ValueError, match='two releases'):
        COSEG(root, 'vases')


def test_original_human_body_shares_label_files(tmp_path):
    base = tmp_path / 'raw/human_benchmark_sig_17/sig17_seg_benchmark'
    pairs = {
        'train/MIT_animation/meshes_crane/meshes/m.obj': (
            'train/mit/mit_crane_corrected.txt'
        ),
        'train/adobe/a.off': 'train/adobe/a.txt',
        'train/faust/tr_reg_000.ply': 'train/faust/faust_corrected.txt',
        'train/scape/mesh000.off': 'train/scape/scape_corrected.txt',
        'test/shrec/12_fix_orientation.off': 'test/shrec/shrec_12_full.txt',
    }
    for label, (mesh, labels) in enumerate(pairs.items(), 1):
        write_mesh(cube(), base / 'meshes' / mesh)
        write_labels(torch.full((12,), label), base / 'segs' / labels)
    train, test = (HumanBody(tmp_path, s, val_fraction=0) for s in ('train', 'test'))
    assert train.release == 'original'
    assert [int(mesh.y[0]) for mesh in [*train, *test]] == [0, 1, 2, 3, 4]


def test_psb_has_one_class_table(save, tmp_path):
    with pytest.raises(FileNotFoundError, match='umass'):
        LabeledPSB(tmp_path, 'Cup')
    for i in range(8, 12):
        write_mesh(tetrahedron(), tmp_path / f'raw/Cup/{i}.off')
        save(f'raw/Cup/{i}_labels.txt', f'{"a" if i == 8 else "c"}\n1 2\nb\n3 4\n')
    test = LabeledPSB(tmp_path, 'Cup', 'test')
    assert (test.paths[0].stem, test.class_names) == ('11', ['a', 'b', 'c'])
    assert test[0].y.tolist() == [2, 2, 1, 1]


def test_sum_downloads_a_listing_and_skips_the_unclassified(
    monkeypatch, offline, tmp_path
):
    mesh = tetrahedron()
    mesh.face, mesh.y = mesh.face[:, :3], torch.tensor([-1, 0, 6])
    write_mesh(mesh, offline / 'Tile_+1.ply')
    (offline / 'index').write_text('<a href="../">..</a><a href="Tile_%2B1.ply">t</a>')
    asked = []

    def download(url, path):
        asked.append(url.removeprefix(offline.as_uri()))
        shutil.copy(offline / ('index' if url.endswith('/') else path.name), path)

    monkeypatch.setattr('torch_geometric_mesh.datasets.sum.download', download)
    dataset = SUM(tmp_path / 'root', 'val')
    assert asked == ['/validate/', '/validate/Tile_%2B1.ply']
    assert (dataset[0].y.tolist(), dataset.weighting) == ([-1, -1, 5], 'area')


def test_real_releases(real_data, tmp_path):
    (tmp_path / 'raw').mkdir()
    for name in ('coseg_aliens', 'coseg_original_sample', 'human_seg', 'labeled_psb'):
        shutil.copytree(
            real_data / name,
            tmp_path / 'raw' / name,
            ignore=shutil.ignore_patterns('sseg'),
        )
    datasets = [
        HumanBody(tmp_path, 'test'),
        COSEG(tmp_path, 'aliens', 'test', release='meshcnn'),
        COSEG(tmp_path, 'chairs', 'test'),
        LabeledPSB(tmp_path, 'FourLeg', 'test'),
    ]
    assert list(map(len, datasets)) == [18, 29, 4, 5]
    for dataset in datasets:
        # Labels in a wrong order would not form connected parts.
        mesh = MT.FaceAdjacency()(dataset[0])
        assert (
            mesh.y.min() >= 0
            and (mesh.y[mesh.edge_index].diff(dim=0) == 0).float().mean() > 0.9
        )


def test_a_zip_unpacks_only_inside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / 'a.zip', 'w') as archive:
        archive.writestr('../up', '')
        archive.writestr(str(tmp_path / 'absolute'), '')
    unpack(tmp_path / 'a.zip', tmp_path / 'folder')
    assert not (tmp_path / 'up').exists() and not (tmp_path / 'absolute').exists()
    assert (tmp_path / 'folder/up').exists()

"""Reading a site by regions, and writing its labels. All data is synthetic."""

import csv
import subprocess
import sys
import warnings

import numpy as np
import pytest
from houses import AREAS, NAMES, UTM, areas, houses
from surveys import save, save_tiles, save_tileset

from torch_geometric_mesh.inference import places
from torch_geometric_mesh.io import find_site, read_mesh, split_mesh
from torch_geometric_mesh.io.labels.classes import Classes
from torch_geometric_mesh.io.site import PlaceLabels, SiteResults, labelled_tiles, tile
from torch_geometric_mesh.training import predict

CLASSES = Classes.from_mapping(dict(enumerate(NAMES)))


def truth(surface):
    height = surface.centroids()[:, 2] % 300  # A tileset's ground is at 300 m.
    is_raised = (height > 0.1) & (height < 299)
    return np.where(np.abs(surface.normals()[:, 2]) < 0.5, 2, is_raised)


def label(meshes, out, detail=0.0, **options):
    """Labels regions by their true classes, and writes the results."""
    site = find_site(meshes, **options)
    results = SiteResults(site, out)
    for place in site.places:
        labels = PlaceLabels(place)
        for region in place.regions(2, detail, faces=300):
            surface = region.read()
            labels.add(surface, truth(surface), np.full(len(surface), 0.75))
        results.write(place, CLASSES, labels, log=False)
    return results.finish(log=False)


def assert_all_levels_are_right(out):
    site = find_site(out)
    for detail in (0, 100):
        classes, tiles = labelled_tiles(site, detail=detail)
        assert classes.names == NAMES
        for one in tiles:
            assert np.array_equal(one.y, truth(one.surface))
            assert (one.confidence == 0.75).all()
    return site


@pytest.mark.parametrize('across, overlap', [(1, 0), (3, 0), (3, 2)])
def test_cores_hold_each_face_once_and_margins_their_surroundings(
    tmp_path, across, overlap
):
    [place] = find_site(save_tiles(tmp_path, across, overlap)).places
    pos, face, _ = houses()
    corners, cores = pos[face][..., :2], []
    regions = place.regions(1.5, faces=300)
    for region in regions:
        surface, (low, high) = region.read(), region.window
        near = ((corners.max(1) >= low) & (corners.min(1) <= high)).all(1)
        assert len(surface) == near.sum() and surface.core.sum() < 500
        cores += surface.centroids()[surface.core].round(6).tolist()
    assert sorted(cores) == sorted(pos[face].mean(1).round(6).tolist())


def test_only_a_few_tiles_stay_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tile, '_FACES_KEPT', 1000)
    [place] = find_site(save_tiles(tmp_path, 4, 1)).places
    assert len(place.whole()) == 2048
    assert 0 < sum(one._surface is not None for one in place.tiles) <= 4


def test_an_overlap_that_was_meshed_twice_counts_once(tmp_path):
    for name, cell, shift in (('a', 1, 0), ('b', 0.5, 0.03)):
        pos, face, y = houses(cell)
        x = pos[face].mean(1)[:, 0]
        inside = x < 14 if name == 'a' else x > 10
        save(
            tmp_path / f'in/{name}.ply',
            pos + (0, shift, shift),
            face[inside],
            y[inside],
        )
    rows = split_mesh(tmp_path / 'in', tmp_path / 'out', log=False)
    assert areas(rows) == pytest.approx(AREAS, rel=0.005)


def test_a_layer_over_an_overlap_of_copies_is_kept(tmp_path):
    pos, face, y = houses()
    x = pos[face].mean(1)[:, 0]
    mat = np.array([[11, 10, 0.05], [12, 10, 0.05], [11, 11, 0.05]])
    save(tmp_path / 'a.ply', pos, face[x < 14], y[x < 14])
    later = np.r_[face[x > 10], [len(pos) + np.arange(3)]]
    save(tmp_path / 'b.ply', np.r_[pos, mat], later, np.r_[y[x > 10], 0])
    [place] = find_site(tmp_path).places
    assert len(place.whole()) == len(face) + 1


def test_faces_that_are_there_twice_are_labelled_throughout(tmp_path):
    assert len(label(save_tiles(tmp_path / 'in', 3, 2), tmp_path / 'out')) == 9
    assert_all_levels_are_right(tmp_path / 'out')


@pytest.mark.parametrize('detail', [0, 100])
def test_labels_go_from_one_level_to_all(tmp_path, detail):
    for name, cell in (('high', 1), ('low', 2)):
        save_tiles(tmp_path / f'in/{name}', 2, cell=cell)
    assert len(label(tmp_path / 'in', tmp_path / 'out', detail)) == 8
    assert len(assert_all_levels_are_right(tmp_path / 'out').places[0].levels) == 2


def test_a_tileset_comes_back_as_a_tileset_and_is_guarded(tmp_path):
    given, out = save_tileset(tmp_path / 'in'), tmp_path / 'out'
    assert label(given, out, detail=100) == label(given, out) == [out / 'tileset.json']
    assert_all_levels_are_right(out)
    with open(out / 'predictions.csv', encoding='utf-8-sig') as file:
        [row] = csv.DictReader(file)
    assert [*row.values()][:4] == ['tileset.json', '../in/tileset.json', '2048', '0.75']

    rows = split_mesh(out, tmp_path / 'parts', format='ply', log=False)
    assert areas(rows) == AREAS
    roof = read_mesh(tmp_path / 'parts/roof.ply')
    assert roof.num_nodes == 224 and 6.3e6 < roof.origin.norm() < 6.4e6

    with pytest.raises(ValueError, match='it is an input'):
        SiteResults(find_site(given), given, overwrite=True)
    with pytest.raises(ValueError, match='written as a tileset'):
        SiteResults(find_site(given), out, format='ply')
    (out / 'tileset.json').write_text('mine')
    with pytest.raises(FileExistsError, match='has been changed'):
        label(given, out)


def test_results_and_their_parts_carry_the_decision(tmp_path):
    pos, face, _ = houses()
    path = save(tmp_path / 'in/a.ply', pos + UTM, face)
    label(path, tmp_path / 'out', up='x', crs='EPSG:25832')
    split_mesh(tmp_path / 'out', tmp_path / 'parts', log=False)
    for later in (tmp_path / 'out', next(tmp_path.glob('parts/*.ply'))):
        frame = find_site(later).places[0].frame
        assert (frame.vertical, frame.crs) == ((1, 0, 0), 'EPSG:25832')
    frame = find_site(tmp_path / 'out', up='z').places[0].frame
    assert (frame.vertical, frame.crs) == ((0, 0, 1), 'EPSG:25832')


@pytest.mark.parametrize('options', [{'crack': 0.03}, {'overlap': 2}])
def test_a_roof_is_one_piece_across_tiles(tmp_path, options):
    given = save_tiles(tmp_path / 'in', 3, **options)
    classes = {'ground': 'lawn', 'roof': 'top', 'wall': 'side'}
    split_mesh(given, tmp_path / 'out', classes=classes, pieces=True, log=False)
    with open(tmp_path / 'out/pieces.csv', encoding='utf-8-sig') as file:
        tops = [row for row in csv.DictReader(file) if row['class'] == 'top']
    assert [round(float(row['area'])) for row in tops] == [48, 40, 24]


@pytest.mark.filterwarnings('ignore:.*unlike')
def test_predictions_do_not_depend_on_the_cut_into_files(scene_model, tmp_path):
    found = []
    for name, across, overlap in (('whole', 1, 0), ('cut', 4, 2)):
        given = save_tiles(tmp_path / name, across, overlap, offset=UTM)
        predict(scene_model, given, tmp_path / f'{name}_out', log=False)
        rows = split_mesh(
            tmp_path / f'{name}_out', tmp_path / f'{name}_parts', log=False
        )
        found.append(areas(rows))
    assert len(found[0]) == 2 and found[1] == pytest.approx(found[0], rel=0.01)


@pytest.mark.filterwarnings('ignore:.*unlike')
def test_several_tilesets_are_predicted_into_a_folder_each(scene_model, tmp_path):
    for name in 'ab':
        save_tileset(tmp_path / 'in' / name)
    for _ in range(2):  # The second run does not take the first's results for inputs.
        paths = predict(scene_model, tmp_path / 'in', tmp_path / 'in/out', log=False)
        assert paths == [tmp_path / f'in/out/{name}/tileset.json' for name in 'ab']
    assert 'b/tileset.json,../b/' in (tmp_path / 'in/out/predictions.csv').read_text()


@pytest.mark.filterwarnings('ignore:.*unlike')
def test_a_tile_without_its_texture_stops_no_neighbour(scene_model, tmp_path):
    given = save_tiles(tmp_path / 'in', 2)
    (given / 'm.mtl').write_text('newmtl m\nmap_Kd gone.png\n')
    text = 'mtllib m.mtl\nv 24 0 0\nv 25 0 0\nv 25 1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1'
    (given / 'edge.obj').write_text(text)
    with pytest.raises(FileNotFoundError, match=r'edge\.obj: its texture'):
        predict(scene_model, given, tmp_path / 'out', format='ply', log=False)
    assert len([*tmp_path.glob('out/*.ply')]) == 4
    # A model without colours has no need of it.
    assert len(predict(scene_model, given, tmp_path / 'plain', log=False)) == 5


def test_two_processes_share_the_regions_of_one_place(
    scene_model, tmp_path, monkeypatch
):
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '')
    given, script = save_tiles(tmp_path / 'in', 2, offset=UTM), tmp_path / 'run.py'
    script.write_text(
        'import sys\n'
        'from torch_geometric_mesh.inference import places, predict\n'
        'places._REGION_FACES = 600\n'
        'predict.predict(*sys.argv[1:], devices=2)\n'
    )
    command = [sys.executable, script, scene_model, given, tmp_path / 'two']
    subprocess.run(command, check=True, capture_output=True, timeout=240)
    monkeypatch.setattr(places, '_REGION_FACES', 600)
    with warnings.catch_warnings(action='ignore'):
        paths = predict(scene_model, given, tmp_path / 'one', log=False)
    for path in paths:
        assert read_mesh(path).y.equal(read_mesh(tmp_path / 'two' / path.name).y)

"""Completing tilesets, tiles that overlap, and what ``classify`` finds."""

import numpy as np
import pytest
from gltf_files import Gltf, tile, tileset
from houses import AREAS, NAMES, UTM, areas, houses, save_houses

from torch_geometric_mesh.cli import main
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.io import split_mesh, write_labels
from torch_geometric_mesh.io.site import find_site, labelled_tiles
from torch_geometric_mesh.labelling import Completer, classify, complete

DABS = {
    'ground': [(10.2, 10.3, 0), (21.2, 20.3, 0)],
    'roof': [(5.2, 4.3, 6), (16.2, 5.3, 4)],
    'wall': [(5.2, 2, 3.3), (13, 17.2, 5.3)],
}


def dabbed(centers):
    y = np.full(len(centers), -1)
    for label, places in enumerate(DABS.values()):
        y[(np.linalg.norm(centers[:, None] - places, axis=2) < 1).any(1)] = label
    return y


def test_the_cut_into_tiles_does_not_matter():
    pos, face, truth = houses(0.5)
    centers, results = pos[face].mean(1), []
    given, x = dabbed(centers), centers[:, 0]
    for parts in [x > -1], [x < 10, x > 10], [x < 11, x > 9]:
        meshes = [MeshData.from_coordinates(pos + UTM, face[p].T.copy()) for p in parts]
        done = Completer(meshes)([given[part] for part in parts], NAMES)
        results.append(y := np.full(len(face), -1))
        for part, own in zip(parts, done.y):
            y[part] = own
    assert (results[0] == truth).mean() > 0.93
    assert all((y == results[0]).mean() > 0.999 for y in results[1:])


def test_a_tileset_comes_back_as_one_and_goes_a_second_round(save, tmp_path):
    for name, cell in ('fine', 0.5), ('coarse', 1):
        gltf, (pos, face, _) = Gltf(), houses(cell)
        del gltf.attributes['TEXCOORD_0'], gltf.primitive['material']
        upright = pos[:, [0, 2, 1]] * [1, 1, -1]
        gltf.attributes['POSITION'] = gltf.accessor(upright.astype('f4'))
        gltf.primitive['indices'] = gltf.accessor(face.astype('u2').ravel())
        save(f'site/{name}.glb', gltf.glb())
    root = tile('coarse.glb', tile('fine.glb', error=0), refine='REPLACE')
    save('site/tileset.json', tileset(root))
    rows = (f'{x},{y},{z},{name}' for name in DABS for x, y, z in DABS[name])
    points = save('dabs.csv', '\n'.join(['x,y,z,class', *rows]))

    source, kept = [tmp_path / 'site', '--labels', points], []
    for out in tmp_path / 'first', tmp_path / 'second':
        assert main([*map(str, ['complete', *source, '--out', out])]) == 0
        for detail in 0, 100:
            classes, [own] = labelled_tiles(find_site(out), detail=detail)
            found = np.array(classes.names)[own.y]
            truth = np.array(NAMES)[houses(1 if detail else 0.5)[2]]
            assert (found == truth).mean() > 0.85
            kept.append(np.flatnonzero(own.confidence == 1).tolist())
        source = [out]
    assert kept[0] == kept[2] and 6 <= len(kept[0]) < 200
    found = areas(split_mesh(out, tmp_path / 'parts'))
    assert sum(found.values()) == pytest.approx(sum(AREAS.values()))


def test_a_new_class_leaves_the_rest_of_what_classify_finds(tmp_path):
    save_houses(path := tmp_path / 'a.ply', 0.5, UTM)
    [result] = classify(path, tmp_path / 'classified', log=False)
    before = np.array(result.with_suffix('.txt').read_text().split())
    pos, face, _ = houses(0.5)
    is_painted = np.linalg.norm(pos[face].mean(1) - (9, 17, 8), axis=1) < 1
    write_labels(is_painted - 1, path.with_suffix('.txt'), ['panel'])
    [result] = complete(path, tmp_path / 'out', classify=True, log=False)
    after = np.array(result.with_suffix('.txt').read_text().split())
    assert {*before[after != before]} == {'roof'} and {*after[after != before]} == {
        'panel'
    }
    assert (after == 'panel').sum() > 5 * is_painted.sum()

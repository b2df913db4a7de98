import csv
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from gltf_files import Gltf, tile, tileset
from houses import BOXES, NAMES, UTM, houses
from meshes import pear
from PIL import Image
from pyproj import CRS, Transformer

from torch_geometric_mesh.cli import main
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.geometry.cover import Grid
from torch_geometric_mesh.io import map_site, read_mesh, split_mesh, write_mesh
from torch_geometric_mesh.io.formats.tiles import read_tileset, write_tileset
from torch_geometric_mesh.io.handover import objects, sheet
from torch_geometric_mesh.io.handover.ground import bare_ground

pytestmark = pytest.mark.filterwarnings('error::RuntimeWarning', 'error::UserWarning')

BY_SIZE = sorted(BOXES, key=lambda box: -box[2] * box[3])
FOOT = 1200 / 3937


@pytest.fixture(autouse=True)
def no_picture(monkeypatch, request):
    if 'picture' not in request.node.name:  # It takes most of a small map's time.
        monkeypatch.setattr(sheet, 'draw_map', lambda path, *_: path.touch())


def write(path, pos, face, y, names=NAMES):
    mesh = MeshData.from_coordinates(pos, face.T.copy())
    mesh.y, mesh.class_names = mesh.face.new_tensor(y), names
    write_mesh(mesh, path)
    return path


def write_tile(path, pos, face):
    gltf, upright = Gltf(), pos[face.ravel()][:, [0, 2, 1]] * [1, 1, -1]
    primitive = {'attributes': {'POSITION': gltf.accessor(upright.astype('f4'))}}
    gltf.json['meshes'] = [{'primitives': [primitive]}]
    path.write_bytes(gltf.glb())


def table(path):
    with open(path, encoding='utf-8-sig') as file:
        return [*csv.DictReader(file)]


def layer(folder, name):
    meta, _, shapes, fields = pyogrio.raw.read(folder / 'objects.gpkg', layer=name)
    return dict(zip(meta['fields'], fields)) | {'outline': shapely.from_wkb(shapes)}


def layers(folder):
    return pyogrio.list_layers(folder / 'objects.gpkg')[:, 0].tolist()


def sample(path, *points):
    with rasterio.open(path) as file:
        return [value[0] for value in file.sample([point[:2] for point in points])]


def footprint(box, move=lambda points: points):
    x, y, width, depth, _ = box
    ring = np.array([[0, 0, 0], [width, 0, 0], [width, depth, 0], [0, depth, 0]])
    return shapely.Polygon(move(ring + [x, y, 0.0])[:, :2])


def assert_footprints(folder, move, tolerance=0.01):
    found = sorted(layer(folder, 'building')['outline'], key=lambda x: -x.area)
    expected = [footprint(box, move) for box in BY_SIZE]
    assert shapely.get_num_coordinates(found).tolist() == [5] * 3
    assert shapely.hausdorff_distance(found, expected).max() < tolerance


def test_a_map_and_its_picture_hold_what_was_built(tmp_path, capsys):
    pos, face, y = houses()
    pos[:, 2] += 0.2 * pos[:, 0]
    kept = pos[face].mean(1)[:, :2].sum(1) < 42  # A corner of the site is missing.
    path, out = (
        write(tmp_path / 'a.ply', pos + UTM, face[kept], y[kept]),
        tmp_path / 'o',
    )
    assert main(['map', str(path), '--out', str(out), '--crs', '25832']) == 0
    printed = capsys.readouterr()
    assert 'building        3      112.0' in printed.out and 'EPSG:25832' in printed.err

    assert layers(out) == ['ground', 'wall', 'building']
    assert_footprints(out, lambda points: points + UTM)
    found = layer(out, 'building')
    assert found['plan_area'] == pytest.approx([48, 40, 24], abs=0.05)
    assert found['height'] == pytest.approx([8, 4, 6], abs=0.05)
    assert found['ground'] == pytest.approx([251.8, 253.2, 251], abs=0.05)
    assert found['number'].tolist() == [1, 2, 3] and np.isnan(found['confidence']).all()
    assert len(layer(out, 'wall')['outline']) == 0
    assert len(layer(out, 'ground')['outline'][0].geoms[0].interiors) == 3

    points = UTM + [[9.125, 17, 0], [20.125, 12, 0], [23.5, 23.5, 0]]
    expected = {
        'terrain': [251.825, 254.025, -9999],
        'surface': [259.825, 254.025, -9999],
        'classes': [1, 0, 255],
    }
    for name, values in expected.items():
        assert sample(out / f'{name}.tif', *points) == pytest.approx(values, abs=0.02)
        with rasterio.open(out / f'{name}.tif') as file:
            assert file.tags(ns='IMAGE_STRUCTURE')['LAYOUT'] == 'COG'
            assert file.crs.to_epsg() == 25832 and file.nodata == values[-1]
    with rasterio.open(out / 'classes.tif') as file:
        assert file.tags(1)['CLASS_1'] == 'roof'
        roof = np.array(file.colormap(1)[1][:3])
    assert roof.tolist() == [215, 45, 50]
    image = np.array(Image.open(out / 'map.png'), float)[..., :3] + 1e-3
    likeness = image @ roof / np.linalg.norm(image, axis=2) / np.linalg.norm(roof)
    assert 0.05 < np.mean(likeness > 0.999) < 0.15


@pytest.mark.parametrize(
    ('crs', 'expected', 'unit'),
    [
        (None, 'EPSG:32756', 1),
        ('EPSG:7856', 'EPSG:7856', 1),
        ('EPSG:4326', 'EPSG:4326', 111_000),
        ('+proj=utm +zone=56 +south +datum=WGS84 +units=us-ft', None, FOOT),
    ],
)
def test_a_position_survives_from_a_tileset_within_a_centimetre(
    tmp_path, crs, expected, unit
):
    # PROJ places the site, 2 km from the origin of the tile's east, north and up.
    place = '+proj=topocentric +ellps=WGS84 +lat_0=-33.86 +lon_0=151.21 +h_0=900'
    local = Transformer.from_pipeline(place)

    def on_earth(points):
        return np.transpose(local.transform(*points.T, direction='INVERSE'))

    origin, shift = on_earth(np.zeros((1, 3))), np.array([1500, 1300, 0])
    matrix = np.c_[np.r_[on_earth(np.eye(3) * 1e3) - origin, origin], [0, 0, 0, 1]]
    matrix[:3] /= 1e3
    pos, face, y = houses(offset=shift)
    write_tile(tmp_path / 'a.glb', pos, face)
    root = tile('a.glb', transform=matrix.ravel().tolist())
    root['boundingVolume']['box'][:3] = (shift + 10).tolist()
    (tmp_path / 'tileset.json').write_text(tileset(root))
    sure = np.where(y == 1, 1.0, 0.5)
    source, colors = read_tileset(tmp_path / 'tileset.json'), [(9, 9, 9)] * 3
    result = write_tileset(source, tmp_path / 'r', NAMES, colors, lambda *_: (y, sure))

    map_site(result, out := tmp_path / 'out', crs=crs)
    to_map = Transformer.from_crs(4978, CRS(expected or crs).to_3d(), always_xy=True)

    def move(points):
        return np.transpose(to_map.transform(*on_earth(points + shift).T))

    assert_footprints(out, move, 0.01 / unit)
    info = pyogrio.read_info(out / 'objects.gpkg', layer='building')
    assert CRS(info['crs']).equals(expected or crs)
    with rasterio.open(out / 'surface.tif') as file:
        assert CRS(file.crs).equals(expected or crs, ignore_axis_order=True)
    assert 'WGS 84 ellipsoid' in info['layer_metadata']['HEIGHT_DATUM']
    assert layer(out, 'building')['confidence'][0] == pytest.approx(160 / 272, abs=0.01)
    roof = np.array([[9, 17, 8]])
    height = Transformer.from_crs(4978, 4979).transform(*on_earth(roof + shift)[0])[2]
    assert sample(out / 'surface.tif', *move(roof)) == pytest.approx([height], abs=0.01)


def test_feet_and_a_vertical_datum_are_kept(tmp_path):
    pos, face, y = houses()
    offset = np.array([987_000, 210_000, 100])
    path = write(tmp_path / 'a.ply', pos / FOOT + offset, face, y)
    path.with_suffix('.prj').write_text(CRS('EPSG:2263+6360').to_wkt('WKT1_GDAL'))
    rows = map_site(path, out := tmp_path / 'out')
    assert_footprints(out, lambda points: points / FOOT + offset)
    assert (
        rows[1]['plan_area'] == pytest.approx(48, abs=0.05) and rows[1]['height'] == 8
    )
    roof = np.array([9, 17, 0]) / FOOT + offset
    assert sample(out / 'surface.tif', roof) == pytest.approx([100 + 8 / FOOT])
    with rasterio.open(out / 'terrain.tif') as file:
        assert file.res == pytest.approx((0.5, 0.5)) and file.units == (
            'US survey foot',
        )
        assert 'NAVD88' in file.tags()['HEIGHT_DATUM']

    with pytest.warns(UserWarning, match='not converted to EGM96'):
        map_site(path, out, crs='EPSG:32618+5773')
    to_map = Transformer.from_crs(2263, 32618)
    assert_footprints(
        out, lambda p: np.transpose(to_map.transform(*(p / FOOT + offset).T[:2]))
    )
    with pytest.warns(UserWarning, match='outside the area of'):
        map_site(path, out, crs='EPSG:32615')
    with pytest.raises(ValueError, match='no system for a map'):
        map_site(path, out, crs='EPSG:4978')


def test_a_local_site_stays_local_and_stands_upright(tmp_path, capsys):
    pos, face, y = houses()
    path = write(tmp_path / 'a.ply', pos[:, [0, 2, 1]] * [1e3, 1e3, -1e3], face, y)
    map_site(path, out := tmp_path / 'out', up='y', scale=0.001)
    assert 'local coordinates' in capsys.readouterr().err
    assert_footprints(out, lambda points: points)
    with rasterio.open(out / 'terrain.tif') as file:
        assert file.crs is None and 'local' in file.tags()['COORDINATES']
    with pytest.raises(ValueError, match='its coordinates are local'):
        map_site(
            write(tmp_path / 'b.ply', pos, face, y), tmp_path / 'b', crs='EPSG:2154'
        )


@pytest.mark.parametrize(('gap', 'overlap'), [(0.03, 0), (0, 2)])
def test_split_and_map_count_what_a_person_would(tmp_path, gap, overlap):
    pos, face, y = houses(0.5)
    x, north, z = pos[face].mean(1).T

    def paint(label, west, south, east, top):
        y[(z == 0) & (west < x) & (x < east) & (south < north) & (north < top)] = label

    paint(3, 13, 10, 17, 12)  # Two cars, of which the seam cuts one.
    paint(3, 18, 10, 22, 12)
    paint(3, 20, 20, 20.5, 20.5)  # Specks.
    paint(1, 18, 16, 19.5, 17.5)
    paint(1, 8, 4, 12, 4.5)  # A strip of roof and a wall between two houses.
    paint(2, 8, 3, 12, 3.5)
    y[(z == 8) & (abs(x - 9) < 0.5) & (abs(north - 17) < 0.5)] = 0  # A hole in a roof.
    names = [*NAMES, 'car']
    write(
        tmp_path / 'in/a.ply',
        pos + UTM,
        face[x < 15 + overlap],
        y[x < 15 + overlap],
        names,
    )
    write(
        tmp_path / 'in/b.ply', pos + UTM + [gap, 0, gap], face[x > 15], y[x > 15], names
    )

    rows = map_site(tmp_path / 'in', tmp_path / 'map')
    assert sorted((row['class'], round(row['plan_area'])) for row in rows[1:]) == [
        *(('building', area) for area in (25, 41, 48)),
        *[('car', 8)] * 2,
    ]
    assert -9999 not in sample(tmp_path / 'map/surface.tif', UTM + [15.01, 12, 0])
    split_mesh(tmp_path / 'in', tmp_path / 'split', pieces=True)
    pieces = table(tmp_path / 'split/pieces.csv')
    assert [
        (p['class'], int(p['piece']), round(float(p['area']), 3)) for p in pieces
    ] == [(row['class'], row['number'], row['area']) for row in rows]
    house = read_mesh(tmp_path / 'split/pieces/building_1.ply')
    assert {house.class_names[i] for i in house.y} == {'roof', 'wall'}
    written = [read_mesh(path).num_nodes for path in tmp_path.glob('split/pieces/*')]
    assert sum(written) == np.sum(x < 15 + overlap) + np.sum(x > 15)
    everything = map_site(tmp_path / 'in', tmp_path / 'map', min_area=0)
    assert [row['class'] for row in everything].count('car') == 3


def test_a_dense_tileset_is_counted_on_a_coarser_level(tmp_path, monkeypatch):
    monkeypatch.setattr(objects, 'DETAIL', 0.8)
    monkeypatch.setattr(objects, 'FEWEST_FACES', 1000)
    meshes = {'coarse.glb': houses(1.0), 'fine.glb': houses(0.5, [0, 0, 0.05])}
    for name, (pos, face, _) in meshes.items():
        write_tile(tmp_path / name, pos, face)
    root = tile('coarse.glb', tile('fine.glb', error=0), refine='REPLACE')
    (tmp_path / 'tileset.json').write_text(tileset(root))
    result = write_tileset(
        *(
            read_tileset(tmp_path / 'tileset.json'),
            tmp_path / 'r',
            NAMES,
            [(9, 9, 9)] * 3,
        ),
        lambda tile, _: (meshes[tile.name][2], None),
    )
    for resolution, height in (None, 8), (0.1, 8.05):
        map_site(result, out := tmp_path / 'map', resolution=resolution)
        assert_footprints(out, lambda points: points)
        assert sample(out / 'surface.tif', (9, 17)) == pytest.approx([height])
    split_mesh(result, tmp_path / 'split', pieces=True)
    pieces = [
        (x['class'], int(x['faces'])) for x in table(tmp_path / 'split/pieces.csv')
    ]
    assert pieces == [
        ('ground', 8 * 464),
        *(('building', 8 * x) for x in (272, 144, 144)),
    ]


def test_cars_are_no_part_of_the_terrain_but_hillsides_and_terraces_are():
    x, y = np.mgrid[:400, :400] * 0.25
    relief = 0.05 * x + np.sin(y / 15) + (15 - x).clip(0) + 3 * (x > 80)
    relief, grid = relief.astype('f4'), Grid(np.zeros(2), 0.25, x.shape)
    cars = (x % 10 < 4) & (y % 10 < 2) & (x > 25) & (x < 70) & (y > 5)
    surface = relief + np.float32(1.5) * cars
    found = bare_ground(grid, surface, surface, x < 0).height
    assert abs(found - relief).max() < 0.3
    assert (bare_ground(grid, relief, relief, x < 0).height == relief).all()


def test_the_filling_does_not_start_from_a_heap_among_cars():
    x, y = np.mgrid[:400, :400] * 0.25
    relief, grid = (0.02 * x).astype('f4'), Grid(np.zeros(2), 0.25, x.shape)
    cars = (x % 10 < 4) & (y % 10 < 2) & (y < 30)
    heap = (2 - np.hypot(x - 50, y - 60) / 8).clip(0)
    built = (abs(x - 66) < 12) & (abs(y - 60) < 12)
    surface = np.where(built, 9, relief + 1.5 * cars + heap).astype('f4')
    found = bare_ground(grid, surface, np.where(built, np.nan, surface), built).height
    assert abs(found - relief)[built].max() < 0.3


def test_the_least_area_may_be_a_whole_number(tmp_path):
    pos, face, y = houses()
    path = write(tmp_path / 'a.ply', pos + UTM, face, y)
    rows = map_site(path, tmp_path / 'map', min_area=30)
    found = [row['plan_area'] for row in rows if row['class'] == 'building']
    assert found == pytest.approx([48, 40], abs=0.05)


def test_a_patch_of_ground_in_a_roof_is_no_terrain_but_a_courtyard_is():
    x, y = np.mgrid[:480, :480] * 0.25
    relief, grid = (0.02 * x).astype('f4'), Grid(np.zeros(2), 0.25, x.shape)
    hall = (abs(x - 60) < 50) & (abs(y - 60) < 50)
    patch, yard = (np.hypot(x - middle, y - 60) < 8 for middle in (40, 80))
    surface = np.where(hall & ~yard, np.float32(9), relief + np.float32(0.5) * yard)
    built = hall & ~patch & ~yard
    found = bare_ground(grid, surface, np.where(built, np.nan, surface), built).height
    assert abs(found - relief)[patch].max() < 0.5
    assert (found == surface)[np.hypot(x - 80, y - 60) < 6].all()


def test_upright_things_are_counted_above_each_other(tmp_path):
    pos, face, y = houses()
    x, north, z = pos[face].mean(1).T
    y[(north == 14) & (abs(x - 9) < 1) & (abs(abs(z - 4) - 2) < 1)] = 3
    path = write(tmp_path / 'a.ply', pos + UTM, face, y, [*NAMES, 'window'])
    rows = [row for row in map_site(path, tmp_path / 'out') if row['class'] == 'window']
    assert sorted((row['height'], row['area']) for row in rows) == [(3, 4), (7, 4)]
    line = shapely.LineString(UTM[:2] + [[8, 14], [10, 14]])
    assert all(row['outline'].hausdorff_distance(line) < 0.3 for row in rows)


@pytest.mark.parametrize('ground', [None, ['Wiese', 'Weg']])
def test_the_ground_is_given_or_found_under_any_names(tmp_path, ground):
    pos, face, y = houses()
    y[(y == 0) & (pos[face].mean(1)[:, 0] > 10)] = 3
    y[(pos[face].mean(1)[:, 2] == 4) & (y == 1)] = 3  # A flat roof is taken for a path.
    pos[:, 2] += 0.1 * pos[:, 1]
    path = write(
        tmp_path / 'a.ply', pos + UTM, face, y, ['Wiese', 'Tak', 'Vägg', 'Weg']
    )
    out, built = tmp_path / 'out', ['Tak', 'Vägg']
    map_site(path, out, ground=ground, buildings=built)
    assert layer(out, 'building')['height'][:2] == pytest.approx([8, 6], abs=0.1)
    heights = sample(out / 'terrain.tif', UTM + [9, 17, 0], UTM + [16, 5, 0])
    assert heights == pytest.approx([251.7, 250.5], abs=0.1)
    with pytest.raises(ValueError, match="'lawn', and the classes are Wiese, Tak"):
        map_site(path, out, ground='lawn')


def test_class_names_stay_text_in_the_files_and_the_picture(tmp_path):
    names = [
        'gpkg_contents',
        'a"; DROP TABLE x; --',
        '$\\x{$ <b>&',
        'Tür',
        'tür',
        '屋 根',
    ]
    pos, face, _ = houses()
    y = (pos[face].mean(1)[:, 0] // 3.5).astype(int)
    map_site(
        write(tmp_path / 'a.ply', pos + UTM, face, y - 1, names), out := tmp_path / 'o'
    )
    assert [layer(out, name)['class'][0] for name in layers(out)] == names
    assert layers(out)[3::2] == ['Tür', '屋 根']
    legend = ElementTree.parse(out / 'classes.tif.aux.xml').iter('Category')
    assert [entry.text for entry in legend] == [*names, 'unlabelled']
    assert sample(out / 'classes.tif', UTM + 1) == [6]
    with rasterio.open(out / 'classes.tif') as file:
        assert [file.tags(1)[f'CLASS_{i}'] for i in range(6)] == names


def test_only_an_unchanged_map_of_the_same_site_is_replaced(tmp_path):
    pos, face, y = houses()
    path, out = write(tmp_path / 'a.ply', pos + UTM, face, y), tmp_path / 'out'
    map_site(path, out)
    map_site(write(path, pos + UTM, face, y // 2 * 2), out)  # Its labels are corrected.
    assert layers(out) == ['ground', 'wall']
    with pytest.raises(FileExistsError, match='another input'):
        map_site(write(tmp_path / 'b.ply', pos + UTM + 1, face, y), out)
    (out / 'terrain.tif').write_text('mine')
    with pytest.raises(FileExistsError, match='has been changed'):
        map_site(path, out)
    assert (out / 'terrain.tif').read_text() == 'mine'
    map_site(path, out, overwrite=True)
    assert sample(out / 'terrain.tif', UTM + 1) == [250]


@pytest.mark.parametrize(('apart', 'folders'), [(200, ['']), (50_000, ['a', 'b'])])
def test_places_share_a_map_unless_they_lie_far_apart(tmp_path, apart, folders):
    for name, offset in ('a', 0), ('b', [apart, apart, 0]):
        write(tmp_path / f'in/{name}.ply', *houses(offset=UTM + offset))
    rows = map_site(tmp_path / 'in', out := tmp_path / 'out')
    assert sorted({row['folder'] for row in rows}) == folders
    assert sum(len(layer(out / x, 'building')['outline']) for x in folders) == 6


def test_a_shape_and_too_many_pixels_are_refused(tmp_path):
    write_mesh(pear(0), tmp_path / 'pear.ply')
    with pytest.raises(ValueError, match='it is a shape'):
        map_site(tmp_path / 'pear.ply', tmp_path / 'out')
    path = write(tmp_path / 'a.ply', *houses(offset=UTM))
    with pytest.raises(ValueError, match='the limit is'):
        map_site(path, tmp_path / 'out', resolution=1e-4)
    assert not [*tmp_path.glob('out/*')]


def test_split_needs_no_extra_and_map_no_torch(tmp_path):
    write(tmp_path / 'a.ply', *houses(offset=UTM + 0.001))
    code = """
import sys
from torch_geometric_mesh.cli import main
extra = 'laspy', 'pyogrio', 'pyproj', 'rasterio', 'shapely'
sys.modules |= dict.fromkeys(extra)
assert main(['split', 'a.ply', '--out', 's', '--pieces', '--format', 'stl']) == 0
assert main(['map', 'a.ply', '--out', 'm']) == 1
for name in extra:
    del sys.modules[name]
assert main(['map', 'a.ply', '--out', 'm']) == 0 and 'torch' not in sys.modules
"""
    command = [sys.executable, '-c', code]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0 and 'torch-geometric-mesh[geo]' in ran.stderr, ran.stderr
    house = read_mesh(tmp_path / 's/pieces/building_1.stl').coordinates()
    assert house.amin(0).tolist() == (UTM + 0.001 + [5, 14, 0]).tolist()

"""The score of a model after each harmless change to the way its meshes are stored.

Each change is a function from a labelled mesh to a list of labelled meshes that show
the same surface, with its textures and channels. The script writes them to a temporary
folder and scores that as `tgmesh evaluate` does.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.data.channels import Channels
from torch_geometric_mesh.datasets.listing import list_meshes
from torch_geometric_mesh.io import read_labelled_mesh, write_mesh
from torch_geometric_mesh.training import evaluate, load_model
from torch_geometric_mesh.transforms.orient_faces import reverse_faces

# The corners of a triangle's four quarters, as pairs of its own corners to average.
QUARTERS = np.array(
    [
        [(0, 0), (0, 1), (2, 0)],
        [(0, 1), (1, 1), (1, 2)],
        [(2, 0), (1, 2), (2, 2)],
        [(0, 1), (1, 2), (2, 0)],
    ]
)


def arrays(mesh):
    """The float64 coordinates [V, 3] and the triangles [F, 3]."""
    return mesh.coordinates().numpy(), mesh.face.T.numpy()


def rebuilt(mesh, pos, triangles, faces=None, vertices=None):
    """A new mesh whose faces and vertices have the values of these old ones."""
    faces = torch.arange(len(triangles)) if faces is None else torch.as_tensor(faces)
    vertices = torch.arange(len(pos)) if vertices is None else torch.as_tensor(vertices)
    out = MeshData.from_coordinates(pos, triangles.T)
    for key in ('y', 'uv', 'texture_id'):
        if key in mesh:
            out[key] = mesh[key][faces]
    for key in ('class_names', 'texture_paths'):
        if key in mesh:
            out[key] = mesh[key]
    out.channels = mesh.get('channels', Channels()).select(faces, vertices)
    return out


def unchanged(mesh):
    return [rebuilt(mesh, *arrays(mesh))]


def four_times(mesh):
    """Splits every face at the middles of its sides."""
    pos, triangles = arrays(mesh)
    pairs = np.sort(triangles[:, QUARTERS], -1) @ (len(pos), 1)
    pairs, new = np.unique(pairs, return_inverse=True)
    a, b = np.divmod(pairs, len(pos))
    faces = np.arange(len(triangles)).repeat(4)
    out = rebuilt(mesh, (pos[a] + pos[b]) / 2, new.reshape(-1, 3), faces, a)
    if 'uv' in mesh:
        out.uv = mesh.uv[:, QUARTERS].mean(3).flatten(0, 1)
    for name, values in mesh.get('channels', Channels()).vertex.items():
        if name == 'color' or values.is_floating_point():
            middle = (values[a].double() + values[b].double()) / 2
            out.channels.vertex[name] = middle.to(values.dtype)
    return [out]


def sixteen_times(mesh):
    return four_times(*four_times(mesh))


def quarter(mesh):
    """Decimates by quadrics. Each new face takes the values of the nearest old one."""
    import fast_simplification
    import igl

    pos, triangles = arrays(mesh)
    origin = pos[triangles].mean((0, 1))
    pos = pos - origin
    welded = np.ascontiguousarray(mesh.welded_face.T.numpy())
    new_pos, new = fast_simplification.simplify(pos, welded, 0.75)
    new_pos, new = new_pos.astype(float), new.astype(np.int64)
    faces = igl.point_mesh_squared_distance(new_pos[new].mean(1), pos, welded)[1]
    used = np.unique(triangles)
    vertices = used[cKDTree(pos[used]).query(new_pos)[1]]
    out = rebuilt(mesh, new_pos + origin, new, faces, vertices)
    if mesh.get('texture_paths'):
        out.uv = nearest_uv(mesh, pos[triangles], new_pos[new], faces)
    return [out]


def nearest_uv(mesh, old, new, faces):
    """For the corners [N, 3, 3] of new faces, the UVs of the nearest old corners in the
    same piece of the atlas as ``faces``."""
    uv = mesh.uv.flatten(0, 1)
    keys = np.c_[mesh.welded_face.T.flatten(), mesh.texture_id.repeat_interleave(3), uv]
    point = np.unique(keys, axis=0, return_inverse=True)[1].reshape(-1, 3)
    links = np.ones(point.size), (point[:, 0].repeat(3), point.ravel())
    graph = coo_array(links, (point.max() + 1,) * 2)
    chart = connected_components(graph, directed=False)[1][point[:, 0]]
    apart = 10 * np.ptp(old) * chart  # A fourth coordinate keeps the pieces apart.
    tree = cKDTree(np.c_[old.reshape(-1, 3), apart.repeat(3)])
    nearest = tree.query(np.c_[new.reshape(-1, 3), apart[faces].repeat(3)])[1]
    return uv[nearest].view(-1, 3, 2)


def soup(mesh):
    """Gives each face its own corners, moved by a thousandth of the median side."""
    pos, triangles = arrays(mesh)
    corners = pos[triangles]
    gap = 1e-3 * np.median(np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1))
    corners += np.random.default_rng(0).uniform(-gap, gap, corners.shape)
    own = np.arange(triangles.size).reshape(-1, 3)
    return [rebuilt(mesh, corners.reshape(-1, 3), own, vertices=triangles.flatten())]


def flipped(mesh):
    return [reverse_faces(*unchanged(mesh))]


def random_windings(mesh):
    mask = np.random.default_rng(0).random(mesh.num_nodes) < 0.5
    return [reverse_faces(*unchanged(mesh), torch.from_numpy(mask))]


def two_sided(mesh):
    pos, triangles = arrays(mesh)
    faces = np.tile(np.arange(len(triangles)), 2)
    back = torch.arange(len(faces)) >= len(triangles)
    return [reverse_faces(rebuilt(mesh, pos, triangles[faces], faces), back)]


def y_up(mesh):
    """Takes z to y, as an export to glTF does."""
    pos, triangles = arrays(mesh)
    return [rebuilt(mesh, pos[:, [0, 2, 1]] * (1, 1, -1), triangles)]


def tilt(mesh):
    """Turns the mesh by 20 degrees about a level line through its middle."""
    pos, triangles = arrays(mesh)
    turn = Rotation.from_rotvec(20 * np.array([0.8, 0.6, 0]), degrees=True)
    middle = pos[triangles].mean((0, 1))
    return [rebuilt(mesh, turn.apply(pos - middle) + middle, triangles)]


def floaters(mesh):
    """Adds five unlabelled triangles, 3 to 300 times the mesh's size away."""
    pos, triangles = arrays(mesh)
    rng = np.random.default_rng(0)
    faces = rng.integers(len(triangles), size=5)
    vertices = triangles[faces].ravel()
    way = rng.normal(size=(5, 3))
    way *= (np.geomspace(3, 300, 5) / np.linalg.norm(way, axis=1))[:, None]
    size = np.linalg.norm(np.ptp(pos[triangles], (0, 1)))
    out = rebuilt(
        mesh,
        np.r_[pos, pos[vertices] + size * way.repeat(3, 0)],
        np.r_[triangles, len(pos) + np.arange(15).reshape(5, 3)],
        np.r_[: len(triangles), faces],
        np.r_[: len(pos), vertices],
    )
    out.y[-5:] = -1
    return [out]


def two_sites(mesh):
    """Adds a copy that lies 3 km away and 40 m higher, taking the unit for metres."""
    pos, triangles = arrays(mesh)
    return [
        rebuilt(
            mesh,
            np.r_[pos, np.add(pos, (2400, 1800, 40))],
            np.r_[triangles, triangles + len(pos)],
            np.tile(np.arange(len(triangles)), 2),
            np.tile(np.arange(len(pos)), 2),
        )
    ]


def tiles(mesh):
    """Cuts the mesh into four files, across the middles of x and y."""
    (whole,) = unchanged(mesh)
    center = whole.centroids()[:, :2]
    tile = (center > 0).long() @ torch.tensor([1, 2])
    return [whole.subgraph(tile == number) for number in tile.unique()]


CHANGES = {
    change.__name__: change
    for change in (
        *(four_times, sixteen_times, quarter, soup, flipped, random_windings),
        *(two_sided, y_up, tilt, floaters, two_sites, tiles),
    )
}
FOR_SCENES = ('two_sites', 'tiles')


def score(model, paths, change, args):
    with tempfile.TemporaryDirectory() as folder:
        for number, path in enumerate(paths):
            for part, mesh in enumerate(change(read_labelled_mesh(path, args.labels))):
                write_mesh(mesh, Path(folder, f'{number}_{part}.ply'))
        report = evaluate(model, folder, log=False, ignore=args.ignore)
    return getattr(getattr(report, f'by_{args.by}'), args.metric)


def scored_paths(data, args):
    found = list_meshes(data)
    split = args.split or next(s for s in ('test', 'val', 'train', 'all') if s in found)
    return found[split][: args.meshes]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('model')
    parser.add_argument('data', help='a labelled mesh or a folder; scenes have z up')
    parser.add_argument('--split', help='by default the first of test, val and train')
    parser.add_argument('--labels', help='as for tgmesh evaluate')
    parser.add_argument('--ignore', nargs='+', default=[], help='likewise')
    metrics = ['mean_iou', 'mean_f1', 'accuracy']
    parser.add_argument('--metric', default='mean_iou', choices=metrics)
    parser.add_argument('--by', default='area', choices=['area', 'count'])
    parser.add_argument('--changes', nargs='+', choices=CHANGES, metavar='NAME')
    parser.add_argument('--meshes', type=int, help='score only the first so many')
    parser.add_argument(
        '--coarse',
        help='the same data meshed with fewer faces, to score in place of the quarter',
    )
    args = parser.parse_args(argv)

    model, paths = load_model(args.model), scored_paths(args.data, args)
    is_scene = model.recipe.kind == 'scene'
    names = args.changes or [n for n in CHANGES if is_scene or n not in FOR_SCENES]
    runs = {name: (paths, CHANGES[name]) for name in names}
    if args.coarse and runs.pop('quarter', None):
        runs['coarse'] = scored_paths(args.coarse, args), unchanged

    base = score(model, paths, unchanged, args)
    print(f'{args.metric} by {args.by}; meshes: {len(paths)}')
    print(f'{"unchanged":16} {base:5.1f}', flush=True)
    for name, run in runs.items():
        value = score(model, *run, args)
        print(f'{name:16} {value:5.1f} {value - base:+6.1f}', flush=True)


if __name__ == '__main__':
    main()

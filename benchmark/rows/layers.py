"""Layers and models, forward and backward, in float32."""

import torch
import torch.nn.functional as F
from padded import padded
from torch_geometric.nn import TransformerConv

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh import nn
from torch_geometric_mesh.data import Tokens

WIDTH = 32
PASS = 16_384  # Faces in a pass of the models that take a scene in tiles.


def step(layer, *inputs):
    return lambda: layer(*inputs).sum().backward()


def twins(build, *inputs):
    """The fused layer, and PyG's message passing as its baseline."""
    return step(build('auto'), *inputs), {
        'PyG scatter': step(build('scatter'), *inputs)
    }


def features(rows, width=WIDTH):
    return torch.randn(rows, width, requires_grad=True)


def tokens_by_straight_distance(mesh, count):
    """Ranges like GeodesicRadius's, without the wait for its solver."""
    chosen = torch.randperm(mesh.num_nodes)[:count].sort().values
    place = mesh.centroids()[chosen]
    gap = torch.cdist(place, place)
    ratios = torch.tensor([[1 / 8, 1 / 4, 1 / 2, 1]])
    level = torch.bucketize(gap / gap.amax(1, keepdim=True), ratios[0]).byte().flatten()
    nearest = torch.randint(count, (mesh.num_vertices, 3))
    group = mesh.face[0, chosen, None].repeat(1, 16)
    parts = level, ratios, chosen, nearest, torch.full(nearest.shape, 1 / 3), mesh.face
    return Tokens(group, torch.tensor([count]), *parts)


def dense_attention(layer, x, mask):
    q, k, v = (
        f(x).unflatten(1, (layer.heads, -1)).transpose(0, 1)[None]
        for f in (layer.query, layer.key, layer.value)
    )
    return layer.out(
        F.scaled_dot_product_attention(q, k, v, mask)[0].transpose(0, 1).flatten(1)
    )


def dense_block(block, x, mask):
    x = x + dense_attention(block.attention, block.norm1(x), mask)
    return x + block.mlp(block.norm2(x))


def rows(case):
    mesh = MT.ScenePyramid()(case.bare)
    faces, _, regions = mesh.pyramid
    x, links = features(mesh.num_nodes), faces[1:3]
    stock = {
        'PyG TransformerConv': step(TransformerConv(WIDTH, WIDTH // 2, 2), x, links[0])
    }
    yield 'SparseAttention', step(nn.SparseAttention(WIDTH, 2), x, links[0]), stock
    yield 'SurfaceConv', *twins(lambda b: nn.SurfaceConv(WIDTH, backend=b), x, *links)
    inputs = features(len(regions.x), 64), *regions[1:3]
    yield 'PairAttention', *twins(lambda b: nn.PairAttention(64, backend=b), *inputs)

    texels = torch.randint(256, (mesh.num_nodes, 16, 3), dtype=torch.uint8)
    encoder = nn.TextureEncoder(WIDTH)

    def turn_each_face():
        color = texels.float().mean(1)
        centred, filters = texels - color[:, None], encoder.filters.flatten(1).T
        total = sum((centred[:, i].flatten(1) @ filters).abs() for i in encoder.orders)
        return encoder.out(encoder.hidden(torch.cat([color, total.log1p()], 1)).relu())

    yield 'TextureEncoder', step(encoder, texels), {'torch': step(turn_each_face)}

    tokens = tokens_by_straight_distance(mesh, min(mesh.num_nodes // 4, 4096))
    h, mask, block = (
        features(len(tokens.group), 128),
        tokens.masks(0)[0],
        nn.HDBlock(128),
    )
    yield (
        'HDBlock',
        step(block, h, tokens),
        {'masked SDPA': step(dense_block, block, h, mask)},
    )

    crops = [MT.RandomCrop(PASS)(case.bare) for _ in range(-(-mesh.num_nodes // PASS))]
    cluster, describe = MT.KMeansClusters(faces_per_cluster=256), MT.FaceGeomFeatures()
    tiles = [describe(cluster(crop)) for crop in crops]
    pyramids = [MT.ScenePyramid()(crop).pyramid for crop in crops]

    def each(layer, inputs):
        return lambda: [step(layer, *row)() for row in inputs]

    model, inputs = nn.NoMeFormer(8, 'LG2', 64, 1), [(t.x, t.cluster) for t in tiles]
    baseline = {'padded SDPA': each(lambda *a: padded(model, *a), inputs)}
    yield 'LGBlock in NoMeFormer', each(model, inputs), baseline
    ours, plain = (
        each(nn.SurfaceFormer(8, MT.ScenePyramid.channels, backend=b), [*zip(pyramids)])
        for b in ('auto', 'scatter')
    )
    yield 'SurfaceFormer', ours, {'PyG scatter': plain}

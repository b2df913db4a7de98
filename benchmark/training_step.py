"""Training steps of the paper-size LG2 on 50 real clusters, against padding.

Each step takes another seeded crop, as in training, so nothing gains from having
seen its shapes. Memory is the peak of live tensors during a step. Both are means.
"""

import argparse
import time

import torch
import torch.nn.functional as F
from common import data_path, seconds
from padded import padded, padded_attention
from torch.profiler import ProfilerActivity, profile

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.io import read_mesh
from torch_geometric_mesh.nn import NoMeFormer
from torch_geometric_mesh.training import fast_bfloat16

MESHES = {
    'Delft': 'delft_3dfier/testarea.obj',
    'Meshroom': 'photogrammetry/meshroom_esp32cam/texturedMesh.obj',
}
WAYS = {'ours': NoMeFormer.__call__, 'padded': padded, 'attention': padded_attention}


def step(way, model, optimizer, data, bf16):
    with torch.autocast('cpu', enabled=bf16):
        out = way(model, data.x, data.cluster)
    F.cross_entropy(out.float(), data.cluster % 11).backward()
    optimizer.step()
    optimizer.zero_grad()


def peak_bytes(*args):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        step(*args)
    events = run.profiler.kineto_results.events()
    changes = sorted(
        (e.start_ns(), e.nbytes()) for e in events if e.name() == '[memory]'
    )
    return int(torch.tensor([size for _, size in changes]).cumsum(0).max())


def product_rate(bf16):
    """Floating-point operations a second in a large matrix product."""
    a = torch.randn(2048, 2048).to(torch.bfloat16 if bf16 else torch.float32)
    return 2 * 2048**3 / seconds(lambda: a @ a)


def operations(model, data):
    """Those of a step's products: three times the forward pass's, recomputation and
    everything else aside."""
    size, width = data.cluster.bincount().double() + 1, model.head[0].in_features
    rows, clusters = float(size.sum()), len(size)
    weights = sum(p.numel() for p in model.parameters() if p.dim() == 2)
    # The global keys and values are taken of the clusters' tokens alone.
    spared = len(model.blocks) * 2 * width**2 * (rows - clusters)
    pairs = len(model.blocks) * (float(size.square().sum()) + rows * clusters)
    return 6 * (weights * rows - spared + 2 * pairs * width)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--crops', type=int, default=4)
    count = parser.parse_args().crops
    for name, path in MESHES.items():
        torch.manual_seed(0)
        mesh = MT.KMeansClusters(300)(read_mesh(data_path(path)))
        crop, features = MT.RandomClusterCrop(50), MT.FaceGeomFeatures()
        warm, *crops = [features(crop(mesh)) for _ in range(count + 1)]
        skew = [f'{50 * c.cluster.bincount().max() / c.num_nodes:.1f}' for c in crops]
        print(f'{name}: faces {[c.num_nodes for c in crops]}, longest / mean {skew}')
        model = NoMeFormer(11)
        optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
        with torch.no_grad():
            ours, *others = (way(model, warm.x, warm.cluster) for way in WAYS.values())
        for other in others:
            torch.testing.assert_close(ours, other, atol=1e-3, rtol=1e-3)

        times, peaks = {}, {}
        for bf16 in (False, True)[: 1 + fast_bfloat16()]:
            for label, way in WAYS.items():
                step(way, model, optimizer, warm, bf16)
                start = time.perf_counter()
                for data in crops:
                    step(way, model, optimizer, data, bf16)
                took = times[label, bf16] = (time.perf_counter() - start) / count
                sizes = [peak_bytes(way, model, optimizer, c, bf16) for c in crops]
                peak = peaks[label, bf16] = sum(sizes) / count
                print(
                    f'  {"bf16" if bf16 else "float32":8}{label:10}{took:6.2f} s '
                    f'{took / times["ours", bf16]:5.2f}x  {peak / 1e9:5.2f} GB '
                    f'{peak / peaks["ours", bf16]:5.2f}x'
                )
            rate = (
                sum(operations(model, c) for c in crops) / count / times['ours', bf16]
            )
            print(f'  ours runs at {rate / product_rate(bf16):.0%} of the product rate')
        if fast_bfloat16():
            ratio = times['padded', False] / times['ours', True]
            print(f'  ours in bf16 against padded float32: {ratio:.1f}x')


if __name__ == '__main__':
    main()

import tracemalloc
from dataclasses import replace

import numpy as np
import torch
from meshes import grid, terraces
from torch.profiler import ProfilerActivity, profile

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import Classes
from torch_geometric_mesh.pipeline import RECIPES, Segmenter, Traits, segmenter
from torch_geometric_mesh.utils.kernel import thread_stream, torch_threads


def untrained(**changes):
    recipe = replace(RECIPES['nomeformer'](Traits('scene')), **changes)
    return Segmenter(recipe, Classes.from_mapping({0: 'a', 1: 'b', 2: 'c'}))


def test_batched_tiles_give_the_labels_of_single_ones(device, monkeypatch):
    model = untrained()
    mesh, passes = model.prepare(terraces(50)), []
    model.register_forward_hook(lambda *_: passes.append(1))
    expected, single = model.probabilities(mesh), len(passes)
    monkeypatch.setitem(segmenter._BATCH_NODES, device, 6000)
    found = model.to(device).probabilities(mesh)
    assert 1 < len(passes) - single < single / 2
    torch.testing.assert_close(
        found, expected, rtol=0, atol=1e-5 if device == 'cpu' else 0.03
    )


def peak_bytes(function):
    """The sum of the peaks of NumPy's and torch's memory.

    The profiler sees only its own thread, so all the work is kept on that.
    """
    tracemalloc.start()
    options = {'activities': [ProfilerActivity.CPU], 'profile_memory': True}
    with torch_threads(1), profile(**options) as run:
        function()
        arrays = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = [e for e in run.profiler.kineto_results.events() if e.name() == '[memory]']
    changes = [e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]
    return arrays + np.cumsum(changes).max()


def test_the_peak_includes_work_that_threads_would_share():
    with torch_threads(2):
        peak = peak_bytes(lambda: [*thread_stream(torch.zeros, [10**6] * 2, 2)])
    assert peak >= 8e6


def test_a_large_scene_takes_a_few_tiles_and_a_little_for_each_face():
    model = untrained()
    small, large = (
        peak_bytes(lambda n=n: model.predict(grid(n, 100))) for n in (20, 100)
    )
    assert (large - small) / 16_000 < 600  # Bytes; the network takes thousands.


def test_memory_is_linear_in_one_oversized_cluster():
    options = {'channels': 8, 'num_layers': 1, 'feature_channels': 8}
    model = untrained(options=options, prepare=[MT.KMeansClusters(1)])
    small, large = (
        peak_bytes(lambda n=n: model.predict(grid(n, 100))) for n in (10, 100)
    )
    assert large < 12 * small


def test_tiles_cover_every_face_on_any_number_of_threads():
    model, found = untrained(), []
    mesh = model.prepare(terraces(50))
    for threads in (1, 3):
        with torch_threads(threads):
            found.append(model.probabilities(mesh))
            assert torch.get_num_threads() == threads
    torch.testing.assert_close(found[0].sum(1), torch.ones(5000))
    torch.testing.assert_close(*found)

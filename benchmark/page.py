"""The memory and speed of a viewer page in Chromium, on a synthetic textured terrain.

Linux only. It needs playwright, and `chromium` on the PATH.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from common import resident_gb
from PIL import Image
from playwright.sync_api import sync_playwright

from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.visualization import MeshView

TARGET_MB = 300
TEXT = '[...document.scripts].reduce((sum, script) => sum + script.text.length, 0)'
TIMED = """() => {
    const {x, y, width, height} = viewer.canvas.getBoundingClientRect();
    const middle = [x + width / 2, y + height / 2], start = performance.now();
    ACTION;
    return performance.now() - start;
}"""
ACTIONS = {
    'switching a layer, without drawing it': "viewer.showLayer('Errors')",
    'the first pick after the camera has moved': 'viewer.pick(...middle)',
    'the first brush after that': 'viewer.facesUnder(...middle, 20)',
    'a further brush': 'viewer.facesUnder(...middle, 20)',
}


def terrain(faces, side, folder):
    """Hills in map coordinates under four images, with their true labels."""
    rng, n = np.random.default_rng(0), round((faces / 2) ** 0.5)
    x, y = np.mgrid[: n + 1, : n + 1].reshape(2, -1) / n
    z = 0.03 * np.sin(17 * x) * np.cos(13 * y)
    corner = (np.arange(n)[:, None] * (n + 1) + np.arange(n)).ravel()
    steps = np.array([[0, n + 1, 1], [1, n + 1, n + 2]])
    face = (corner[:, None, None] + steps).reshape(-1, 3)
    pos = 300 * np.stack([x, y, z], 1) + (500_000, 5_400_000, 200)
    mesh = MeshData.from_coordinates(pos, face.T)

    uv = 2 * np.stack([x, y], 1)[face]
    quarter = uv.mean(1).astype(int)
    mesh.uv = torch.from_numpy(uv - quarter[:, None]).float()
    mesh.texture_id = torch.from_numpy(quarter @ [1, 2])
    mesh.texture_paths = [str(folder / f'{i}.jpg') for i in range(4)]
    for path in mesh.texture_paths:
        noise = rng.integers(256, size=(side // 8, side // 8, 3), dtype=np.uint8)
        Image.fromarray(noise).resize((side, side)).save(path)
    height = torch.from_numpy(z[face].mean(1))
    mesh.y, mesh.confidence = (100 * height + 3).long(), torch.rand(len(face))
    return mesh, (100 * height + 3.2).long()


def heap_mb(page, session):
    """JavaScript's objects and ArrayBuffers, the document, and the text in it."""
    session.send('HeapProfiler.collectGarbage')
    usage = session.send('Runtime.getHeapUsage')
    parts = 'usedSize', 'backingStorageSize', 'embedderHeapUsedSize'
    return (sum(usage[part] for part in parts) + page.evaluate(TEXT)) / 1e6


def process_mb(browser, field):
    """The resident memory of the largest process that runs a page."""
    found = browser.new_browser_cdp_session().send('SystemInfo.getProcessInfo')
    ids = [p['id'] for p in found['processInfo'] if p['type'] == 'renderer']
    return 1000 * max(resident_gb(field, pid) for pid in ids)


def measure(browser, path):
    page = browser.new_page(viewport={'width': 960, 'height': 600})
    session, empty = page.context.new_cdp_session(page), process_mb(browser, 'VmRSS')
    start = time.perf_counter()
    page.goto(path.as_uri(), timeout=0)
    page.wait_for_selector('body[data-ready]', state='attached', timeout=300_000)
    print(f'opening it: {time.perf_counter() - start:.1f} s')
    peak, target = process_mb(browser, 'VmHWM'), f'(target: under {TARGET_MB})'
    print(f'heap after loading: {heap_mb(page, session):.0f} MB {target}')
    print(
        f'its process: {process_mb(browser, "VmRSS"):.0f} MB, and {peak:.0f} MB at the '
        f'peak; that of an empty page has {empty:.0f} MB'
    )
    for name, action in ACTIONS.items():
        print(f'{name}: {page.evaluate(TIMED.replace("ACTION", action)):.0f} ms')
    print(f'heap after those: {heap_mb(page, session):.0f} MB {target}')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--faces', type=int, default=1_000_000)
    parser.add_argument('--side', type=int, default=4096, help='of each image')
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        mesh, truth = terrain(args.faces, args.side, Path(folder))
        path = MeshView(mesh, truth).save(Path(folder, 'page.html'))
        print(f'{mesh.num_nodes:,} faces; the file: {path.stat().st_size / 1e6:.0f} MB')
        browser = playwright.chromium.launch(
            executable_path=shutil.which('chromium'),
            args=['--enable-unsafe-swiftshader'],  # Draws on the CPU if need be.
        )
        measure(browser, path)


if __name__ == '__main__':
    main()

"""The time from the end of a stroke to its completion on the painting page.

The mesh needs true labels beside it, which a scripted user paints at random places. It
needs playwright, and `chromium` on the PATH.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import TGMESH
from playwright.sync_api import sync_playwright

from torch_geometric_mesh.io import read_labelled_mesh
from torch_geometric_mesh.io.convert import polygon_starts

TARGET = 1.0
FACE = '([x, y]) => viewer.pick(x, y)?.face ?? null'
# Milliseconds from the end of a stroke until the page has the completion, and until
# it has drawn it. Reading a pixel waits for the drawing.
WATCH = """() => { window.timing = new Promise(done => {
    addEventListener('pointerup', ({timeStamp}) => new MutationObserver((_, own) => {
        if (document.body.dataset.completion !== 'current') return;
        own.disconnect();
        const arrived = performance.now() - timeStamp;
        requestAnimationFrame(() => {
            const gl = viewer.canvas.getContext('webgl2');
            gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
            done([arrived, performance.now() - timeStamp]);
        });
    }).observe(document.body, {attributes: true}), {once: true, capture: true});
})}"""


def measure(page, url, y, names, strokes):
    start = time.perf_counter()
    page.goto(url)
    page.wait_for_selector('body[data-completion]', state='attached')
    print(f'the page takes strokes after {time.perf_counter() - start:.1f} s')
    page.wait_for_selector('body[data-completion=empty]', state='attached')
    print(f'the features are ready after {time.perf_counter() - start:.1f} s')

    rng, times = np.random.default_rng(0), []
    while len(times) < strokes:
        x, top = rng.integers((320, 0), (960, 600)).tolist()
        if (face := page.evaluate(FACE, [x, top])) is None or y[face] < 0:
            continue
        page.locator('.legend li').nth(names.index(y[face])).click()
        page.mouse.move(x, top)
        page.mouse.down()
        page.mouse.move(x + 10, top)
        time.sleep(0.3)  # As a hand's does, the stroke lasts while it is drawn.
        page.evaluate(WATCH)
        page.mouse.up()
        times.append(page.evaluate('timing'))
    for name, values in zip(('in the page', 'drawn'), np.array(times).T / 1000):
        print(
            f'completion {name}: median {statistics.median(values):.2f} s, longest '
            f'{values.max():.2f} s of {strokes} strokes (target: {TARGET:.0f} s)'
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('mesh', type=Path, help='with about 200,000 faces')
    parser.add_argument('--strokes', type=int, default=20)
    parser.add_argument('--cache-dir', help='keeps the features for another run')
    args = parser.parse_args()
    mesh = read_labelled_mesh(args.mesh)
    y = mesh.y.numpy()[polygon_starts(mesh)]
    names = np.unique(y[y >= 0]).tolist()
    print(f'{len(y):,} faces, {len(names)} classes')
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for path in (args.mesh, *mesh.texture_paths):  # The labels stay behind.
            shutil.copy(path, folder)
        command = [TGMESH, 'label', Path(folder, args.mesh.name), '--no-browser']
        command += [
            '--out',
            Path(folder, 'job'),
            '--classes',
            ','.join(map(str, names)),
        ]
        command += ['--cache-dir', args.cache_dir] if args.cache_dir else []
        browser = playwright.chromium.launch(
            executable_path=shutil.which('chromium'),
            args=['--enable-unsafe-swiftshader'],  # Draws on the CPU if need be.
        )
        page = browser.new_page(viewport={'width': 960, 'height': 600})
        page.set_default_timeout(300_000)
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next(x for x in server.stderr if 'http://' in x).split()[-1]
                measure(page, url, y, names, args.strokes)
            finally:
                server.terminate()


if __name__ == '__main__':
    main()

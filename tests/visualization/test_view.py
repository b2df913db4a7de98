import io
import os
import shutil

import numpy as np
import pytest
import torch
from meshes import georeferenced, grid
from PIL import Image
from playwright.sync_api import sync_playwright

from torch_geometric_mesh.cli import main
from torch_geometric_mesh.io import label_colors, write_mesh
from torch_geometric_mesh.visualization import MeshView, view

NASTY = '</script><img src=x onerror="document.title=1">/*INSERT*/'


@pytest.fixture(scope='module')
def browser():
    program = shutil.which('chromium') or shutil.which('chromium-browser')
    if program is None and 'CI' not in os.environ:
        pytest.skip('needs Chromium')
    flags = ['--enable-unsafe-swiftshader', '--disable-background-networking']
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={'width': 800, 'height': 600}, offline=True)
    problems = []
    page.on('pageerror', lambda error: problems.append(error))
    page.on('request', lambda r: r.url.startswith('http') and problems.append(r.url))
    yield page
    page.close()
    assert problems == []


def pixels(page):
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert('RGB'))[150:]


def shows(page, color):
    found, color = pixels(page).reshape(-1, 3) + 1e-9, np.asarray(color, float)
    cosine = found @ color / np.linalg.norm(found, axis=1) / np.linalg.norm(color)
    return (cosine > 0.995).sum() > 2000


def switch(page, layer):
    page.click(f'button:text-is("{layer}")')
    page.wait_for_selector(f'body[data-layer={layer}]', state='attached')
    return page.locator('li').all_text_contents()


def test_the_page_turns_and_switches_and_names_stay_text(page, save, tmp_path):
    image = Image.new('RGB', (16, 16), 'red')
    image.paste('lime', (0, 0, 16, 8))
    image.save(tmp_path / 't.png')
    mesh = georeferenced(grid(1, 1, noise=0.05), y=torch.tensor([0, 1]))
    mesh.class_names, mesh.confidence = [NASTY, 'roof'], torch.tensor([1.0, 0.5])
    mesh.uv, mesh.texture_id = mesh.pos[mesh.face.T, :2] + 0.5, torch.tensor([0, 0])
    mesh.texture_paths = [str(tmp_path / 't.png')]
    path, out = tmp_path / '<b>a&amp;.ply', tmp_path / 'page.html'
    write_mesh(mesh, path)
    truth = save('truth.txt', '0\n0\n')
    assert main(['view', str(path), '--out', str(out), '--truth', str(truth)]) == 0

    page.goto(out.as_uri())
    assert switch(page, 'labels') == [NASTY, 'roof']
    assert page.title() == page.inner_text('h1') == path.name
    assert all(shows(page, color) for color in label_colors(mesh.y))
    assert switch(page, 'errors') == ['unlabelled: 0', 'right: 1', 'wrong: 1']
    assert shows(page, (220, 50, 30)) and not shows(page, (0, 255, 0))
    assert switch(page, 'confidence')[0] == '100%' and shows(page, (253, 231, 36))
    switch(page, 'texture')
    assert shows(page, (255, 0, 0)) and shows(page, (0, 255, 0))

    before = pixels(page)
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(550, 350, steps=5)
    page.mouse.up()
    page.wait_for_timeout(500)
    assert (pixels(page) != before).mean() > 0.01


def test_a_notebook_shows_the_same_page(page):
    mesh = georeferenced(grid(2, 2), y=torch.zeros(8).long(), class_names=[NASTY])
    page.set_content(MeshView(mesh)._repr_html_())
    frame = page.frame_locator('iframe')
    frame.locator('body[data-layer=labels]').wait_for(state='attached')
    assert frame.locator('li').all_text_contents() == [NASTY]


def test_named_truth_is_compared_by_name(save, tmp_path):
    mesh = georeferenced(
        grid(1, 1), y=torch.tensor([1, 2]), class_names=['a', 'b', 'c']
    )
    write_mesh(mesh, tmp_path / 'p.ply')
    layers = view(tmp_path / 'p.ply', truth=save('t.txt', 'c\n2\nb\n1\n')).content[
        'layers'
    ]
    assert layers[-1]['legend'][1][0] == 'right: 2'

import numpy as np
import torch
from meshes import grid, join, moved
from PIL import Image

from torch_geometric_mesh.visualization import plot_labels


def test_each_panel_shows_its_nearest_faces(tmp_path):
    data = join(moved(grid(1, 1), (0, 0, 0.01)), grid(1, 1))
    panels = {'$\\bad{$': torch.tensor([0, 0, 1, 1]), 'b': torch.tensor([1, 1, 0, 0])}
    palette = [(255, 0, 0), (0, 0, 255)]
    plot_labels(
        data, panels, tmp_path / 'a.png', ['$\\a{$', 'b'], palette, elevation=90
    )
    image = np.asarray(Image.open(tmp_path / 'a.png'))
    height, width, _ = image.shape
    assert image[height // 2, width // 4, :3].argmax() == 0
    assert image[height // 2, 3 * width // 4, :3].argmax() == 2

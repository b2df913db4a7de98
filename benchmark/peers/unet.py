"""A U-Net on the orthophoto and the heights, fine-tuned from ImageNet's ResNet-18."""

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import nn

from .fit import fit, mixed_precision
from .orthophoto import NUM_CLASSES, map_tiles, on_faces, read_labels, read_tile

WEIGHTS = 'timm/resnet18.a1_in1k', 'model.safetensors'
BATCH, CROP = 8, 128
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406, 0.5], [0.229, 0.224, 0.225, 0.6]])


def convolution(before, after, side=3, stride=1):
    layer = nn.Conv2d(before, after, side, stride, side // 2, bias=False)
    return layer, nn.BatchNorm2d(after)


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.conv1, self.bn1 = convolution(before, after, stride=after // before)
        self.conv2, self.bn2 = convolution(after, after)
        self.downsample = nn.Sequential(
            *convolution(before, after, 1, 2) if before != after else ()
        )

    def forward(self, x):
        h = self.bn1(self.conv1(x)).relu_()
        return (self.bn2(self.conv2(h)) + self.downsample(x)).relu_()


class Encoder(nn.Module):
    """ResNet-18 up to its third stage, with the heights as a fourth channel whose
    weights start at 0."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = convolution(4, 64, 7, 2)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
            for width in (64, 128, 256)
        )
        state = load_file(try_to_load_from_cache(*WEIGHTS) or hf_hub_download(*WEIGHTS))
        state['conv1.weight'] = F.pad(state['conv1.weight'], (0, 0, 0, 0, 0, 1))
        self.load_state_dict({name: state[name] for name in self.state_dict()})

    def forward(self, x):
        maps = [self.bn1(self.conv1(x)).relu_()]
        maps.append(self.layer1(F.max_pool2d(maps[0], 3, 2, 1)))
        for layer in (self.layer2, self.layer3):
            maps.append(layer(maps[-1]))
        return maps


class UNet(nn.Module):
    """Gives logits for every second pixel. The last stage sees the input again, so
    that the heights count from the first step."""

    def __init__(self):
        super().__init__()
        self.encoder = Encoder()
        widths = (256 + 128, 96), (96 + 64, 48), (48 + 64 + 16, 24)
        self.decoder = nn.ModuleList(
            nn.Sequential(*convolution(*pair), nn.ReLU(True)) for pair in widths
        )
        self.head = nn.Conv2d(24, NUM_CLASSES, 1)

    def forward(self, image):
        first, *skips, x = self.encoder(image)
        first = torch.cat([first, F.pixel_unshuffle(image, 2).to(first)], 1)
        for stage, skip in zip(self.decoder, [*reversed(skips), first]):
            x = stage(torch.cat([F.interpolate(x, scale_factor=2), skip], 1))
        return self.head(x)


def load_image(path):
    tile = torch.from_numpy(read_tile(path))
    tile[..., 3].log1p_()
    return (tile - MEAN) / STD


def train(folder, seconds, seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    images = torch.stack(map_tiles(load_image, folder))
    labels = torch.from_numpy(np.stack(map_tiles(read_labels, folder)))

    def crop():
        """A random square, turned, mirrored and in another light."""
        tile, (top, left) = (
            rng.integers(len(images)),
            rng.integers(labels.size(1) - CROP, size=2),
        )
        where, turns = (
            np.s_[tile, top : top + CROP, left : left + CROP],
            rng.integers(4),
        )
        flip = [0] * rng.integers(2)
        x, y = (values[where].rot90(turns).flip(flip) for values in (images, labels))
        x[..., :3] = x[..., :3] * rng.normal(1, 0.1) + rng.normal(0, 0.15)
        return x, y[::2, ::2]

    def draw():
        x, y = map(torch.stack, zip(*(crop() for _ in range(BATCH))))
        return x.permute(0, 3, 1, 2), y

    model = UNet().to(memory_format=torch.channels_last)
    model.encoder.eval()  # A few crops give worse statistics than ImageNet's.
    new = [*model.decoder.parameters(), *model.head.parameters()]
    groups = [
        {'params': model.encoder.parameters(), 'lr': 3e-4},
        {'params': new, 'lr': 3e-3},
    ]
    return fit(model, groups, draw, labels, seconds)


@torch.no_grad()
def classify(model, image):
    """Blends overlapping squares of the size that it was trained on."""
    side, half = len(image), CROP // 2
    starts = [*range(0, side - CROP, half), side - CROP]
    fade = torch.hann_window(half + 2, False)[1:-1]
    votes = torch.zeros(NUM_CLASSES, side // 2, side // 2)
    for top in starts:
        row = torch.stack([image[top : top + CROP, s : s + CROP] for s in starts])
        with mixed_precision():
            squares = model(row.permute(0, 3, 1, 2)).float().softmax(1)
        for left, square in zip(starts, squares * fade * fade[:, None]):
            votes[:, top // 2 : top // 2 + half, left // 2 : left // 2 + half] += square
    votes = F.interpolate(votes[None], scale_factor=2, mode='bilinear')
    return votes[0].argmax(0).numpy()


def predict(model, mesh, source):
    return on_faces(classify(model, load_image(source)), mesh)

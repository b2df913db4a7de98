import numpy as np
import torch

from ..data import MeshData
from .base import MeshTransform, positive


class RandomCrop(MeshTransform):
    """Keeps the faces nearest to a random face, which is a labelled one if there are
    any.

    Args:
        num_faces: How many faces to keep. A mesh with at most this many stays whole.
        strip: The probability of keeping only half of those faces, in a strip through
            the chosen face. This teaches a model to do with little context, as at a
            mesh's boundary.
    """

    def __init__(self, num_faces: int = 2048, strip: float = 0.0) -> None:
        self.num_faces = positive('num_faces', num_faces)
        self.strip = strip

    def forward(self, data: MeshData) -> MeshData:
        if data.num_nodes <= self.num_faces:
            return data
        place = data.centroids()
        place = place - place[random_labelled_face(data)]
        kept = _lowest(torch.einsum('fk,fk->f', place, place), self.num_faces)
        if torch.rand(()) < self.strip:
            across = place[kept[torch.randint(len(kept), ())]]
            kept = kept[_lowest((place[kept] @ across).abs(), (len(kept) + 1) // 2)]
        return data.subgraph(kept)


def random_labelled_face(data: MeshData) -> int:
    """A random face; one with a label, if there is any."""
    if 'y' in data and data.y.shape == (data.num_nodes,):
        tries = torch.randint(data.num_nodes, (16,))  # They spare a pass over all.
        if len(hits := tries[data.y[tries].cpu() >= 0]):
            return int(hits[0])
        labelled = (data.y >= 0).nonzero()
        if len(labelled):
            return int(labelled[torch.randint(len(labelled), ())])
    return int(torch.randint(data.num_nodes, ()))


def _lowest(values: torch.Tensor, count: int) -> torch.Tensor:
    index = np.argpartition(values.numpy(force=True), count - 1)[:count]
    return torch.from_numpy(np.sort(index)).to(values.device)

from collections.abc import Sequence

from ..data import MeshData
from ..geometry import face_centroids, heat_kernel_signature
from .base import MeshTransform, positive


class HeatKernelSignature(MeshTransform):
    r"""Sets ``hks`` ``[F, T]``: the mean over each face's vertices of

    .. math::
        \mathrm{HKS}(x, t) = \sum_i e^{-\lambda_i t} \phi_i(x)^2

    Each connected component is solved on its own. MeshFormer's paper sums over all
    eigenpairs of the cotangent Laplacian. This transform sums over the lowest ones of
    :func:`geometry.laplacian`, which also exists on non-manifold meshes.

    Args:
        num_eigenpairs: The number of terms in the sum, for each component.
        num_scales: The number :math:`T` of diffusion times, if ``times`` is not given.
        times: The diffusion times, in the mesh's unit squared or, with ``normalize``,
            as fractions of the component's area.
        normalize: Whether each component is first scaled to unit area, so that the
            result does not depend on the mesh's unit.
    """

    def __init__(
        self,
        num_eigenpairs: int = 128,
        num_scales: int = 16,
        times: Sequence[float] | None = None,
        normalize: bool = True,
    ) -> None:
        self.num_eigenpairs = positive('num_eigenpairs', num_eigenpairs)
        self.num_scales = positive('num_scales', num_scales)
        self.times = None if times is None else [float(time) for time in times]
        self.normalize = normalize

    def forward(self, data: MeshData) -> MeshData:
        face = data.welded_face
        hks = heat_kernel_signature(
            data.pos,
            face,
            self.num_eigenpairs,
            self.num_scales,
            self.times,
            self.normalize,
        )
        data.hks = face_centroids(hks, face).float()
        return data

import torch_geometric.transforms as T
from meshes import pear

from torch_geometric_mesh.datasets.store import load_data, save_data


def test_a_stored_mesh_is_contiguous_and_holds_only_its_own_values(tmp_path):
    mesh = pear()
    mesh.face = mesh.face.T.contiguous().T
    mesh.x = mesh.pos.new_ones(1_000_000)[:320]
    save_data(mesh, tmp_path / 'a.pt')
    loaded, _ = load_data(tmp_path / 'a.pt', mmap=True)
    assert loaded.face.is_contiguous() and loaded.face.equal(mesh.face)
    assert T.GenerateMeshNormals()(loaded).norm.shape == mesh.pos.shape
    assert (tmp_path / 'a.pt').stat().st_size < 100_000

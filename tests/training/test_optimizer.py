import torch

from torch_geometric_mesh.training import Muon


def test_it_is_torchs_muon_and_adamw(device):
    shapes = [(32, 64), (32, 64), (96, 32), (8, 64), (40,)]
    ours, theirs = (
        [torch.ones(shape, device=device, requires_grad=True) for shape in shapes]
        for _ in range(2)
    )
    optimizers = [
        Muon(ours, lr=0.03, weight_decay=0.5),
        torch.optim.Muon(theirs[:3], lr=0.1, weight_decay=0.5, momentum=0.9),
        torch.optim.AdamW(theirs[3:], 0.03, (0.9, 0.98), weight_decay=0.5),
    ]
    for _ in range(3):
        for a, b in zip(ours, theirs):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
        optimizers[0].load_state_dict(optimizers[0].state_dict())
    torch.testing.assert_close(ours, theirs, atol=5e-3, rtol=0)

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


def test_an_interval_steps_on_the_sum_of_gradients():
    weight, grads = torch.zeros(32, 32, requires_grad=True), torch.randn(2, 32, 32)
    optimizer, once = Muon([weight], 0.01, interval=2), weight.detach().clone()
    for grad in grads:
        assert not weight.any()
        weight.grad = grad.clone()
        optimizer.step()
    once.requires_grad_().grad = grads.sum(0)
    Muon([once], 0.02).step()
    torch.testing.assert_close(weight, once, atol=2e-3, rtol=0)


def test_a_grad_scaler_unscales_and_skips_an_overflow(device):
    plain, scaled = (torch.ones(32, 32, device=device).requires_grad_() for _ in 'ab')
    first, second = Muon([plain]), Muon([scaled])
    scaler = torch.amp.GradScaler(device)
    for factor in (1, torch.inf, 1):
        target = torch.randn_like(plain)
        second.zero_grad()
        scaler.scale((scaled * target).sum() * factor).backward()
        scaler.step(second)
        scaler.update()
        if factor == 1:
            plain.grad = target
            first.step()
    torch.testing.assert_close(scaled, plain)

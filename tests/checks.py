import torch


def values_and_gradients(module, x, *args, **kwargs):
    x = x.detach().requires_grad_()
    out = module(x, *args, **kwargs)
    weight = torch.linspace(-1, 2, out.numel()).sin().view_as(out).to(out)
    return out, torch.autograd.grad((out * weight).sum(), [x, *module.parameters()])


def assert_backends_agree(build, x, *args):
    """``build(backend)`` has one state dict, output and gradient for both."""
    fused, definition = (build(name).to(x) for name in ('auto', 'scatter'))
    definition.load_state_dict(fused.state_dict())
    torch.testing.assert_close(
        values_and_gradients(fused, x, *args),
        values_and_gradients(definition, x, *args),
    )

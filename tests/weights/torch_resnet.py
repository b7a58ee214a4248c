"""ResNet and the authors' 6DRepNet360 in PyTorch's functions, over a state dict."""

import torch
from torch.nn import functional


def features(state, images):
    def layer(x, conv, norm, stride=1):
        kernel = state[f"{conv}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        names = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(state[f"{norm}.{name}"] for name in names))

    x = layer(torch.from_numpy(images).permute(0, 3, 1, 2), "conv1", "bn1", 2).relu()
    x = functional.max_pool2d(x, 3, 2, 1)
    for block in sorted(
        {".".join(name.split(".")[:2]) for name in state if name.startswith("layer")}
    ):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        strides = (1, stride, 1) if f"{block}.conv3.weight" in state else (stride, 1)
        y = x
        for n, step in enumerate(strides, 1):
            y = layer(y if n == 1 else y.relu(), f"{block}.conv{n}", f"{block}.bn{n}", step)
        if f"{block}.downsample.0.weight" in state:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + y).relu()
    return x.mean((2, 3))


def authors_rotation(state, images):
    """`Rz(roll)·Ry(yaw)·Rx(pitch)`, as their networks give it."""
    six = functional.linear(
        features(state, images), state["linear_reg.weight"], state["linear_reg.bias"]
    )
    x = functional.normalize(six[:, :3])
    z = functional.normalize(torch.linalg.cross(x, six[:, 3:]))
    return torch.stack([x, torch.linalg.cross(z, x), z], -1)

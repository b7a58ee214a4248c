"""The peers' networks, in PyTorch."""

import torch
from torch import Tensor, nn

from hpe_jax.geometry.layouts import LAYOUTS


class Gads(nn.Module):
    """As published; or as `gads-68` is, with `is_bundled`; or with `has_picture` `gads-hybrid`."""

    def __init__(self, is_bundled: bool = False, has_picture: bool = False) -> None:
        super().__init__()
        layout, self.is_bundled = LAYOUTS["68-wide" if is_bundled else "68"], is_bundled
        self.sizes, self.nose = [*map(len, layout.groups.values())], layout.nose
        self.points = nn.Buffer(
            torch.tensor([i for group in layout.groups.values() for i in group])
        )
        self.act = act = nn.GELU("tanh") if is_bundled else nn.ReLU()
        self.encoders = nn.ModuleList(nn.Linear(3, 64) for _ in self.sizes)
        self.decoders = nn.ModuleList(nn.Linear(64, 32) for _ in self.sizes)
        self.attention = nn.MultiheadAttention(32, 4, batch_first=True)
        self.final = nn.Sequential(nn.Linear(32 * len(self.sizes), 32), act, nn.Linear(32, 32), act)
        if has_picture:
            blocks = [(nn.Conv2d(n, 16, 5), nn.Tanh(), nn.AvgPool2d(2)) for n in (3, 16, 16)]
            dense = (nn.Flatten(), nn.Linear(256, 48), nn.Tanh(), nn.Linear(48, 32), nn.Tanh())
            self.picture = nn.Sequential(*sum(blocks, ()), *dense)
        self.head = nn.Linear(64 if has_picture else 32, 6 if is_bundled else 3)

    def forward(self, points: Tensor, crops: Tensor | None = None) -> Tensor:
        extent = points.amax(1, True) - points.amin(1, True)
        extent = extent.amax(2, True) if self.is_bundled else extent
        groups = ((points[:, self.points] - points[:, self.nose, None]) / extent).split(
            self.sizes, 1
        )
        parts = zip(groups, self.encoders, self.decoders, strict=True)
        x = torch.stack([self.act(d(self.act(e(group).amax(1)))) for group, e, d in parts], 1)
        attended = self.attention(x, x, x, need_weights=False)[0]
        x = self.final((attended + x if self.is_bundled else attended).flatten(1))
        if crops is not None:
            x = torch.cat([x, self.picture(normalised(crops))], 1)
        return self.head(x)


class SixDRepNet(nn.Module):
    """Transformers' ResNet-18 or DINOv2-small, an average pool and a dense layer."""

    def __init__(self, backbone: str, size: int) -> None:
        import transformers

        super().__init__()
        self.is_resnet = backbone == "resnet18"
        if self.is_resnet:
            stages = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
            config = transformers.ResNetConfig(layer_type="basic", **stages)
        else:
            widths = {"hidden_size": 384, "num_attention_heads": 6}
            config = transformers.Dinov2Config(image_size=size, patch_size=14, **widths)
        self.backbone = transformers.AutoModel.from_config(config)
        self.head = nn.Linear(512 if self.is_resnet else 384, 6)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.backbone(images).last_hidden_state
        return self.head(maps.mean((2, 3)) if self.is_resnet else maps[:, 1:].mean(1))


def normalised(crops: Tensor) -> Tensor:
    """uint8 crops as a network takes them, with the channels still last in memory."""
    return (crops.permute(0, 3, 1, 2) - 116.0) / 58


def sixd_to_matrix(six: Tensor) -> Tensor:
    x = nn.functional.normalize(six[:, :3])
    z = nn.functional.normalize(torch.linalg.cross(x, six[:, 3:]))
    return torch.stack([x, torch.linalg.cross(z, x), z], -1)

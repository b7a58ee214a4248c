"""Inference in PyTorch, as a competent user would write it."""

import tempfile
import time
from pathlib import Path

import numpy as np
import roma
import scipy.io
import torch
import torchvision
from PIL import Image
from timing import median_seconds
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch_peers import DEVICE, clock, geodesic_loss
from torchvision.transforms import v2

from hpe_jax.geometry.layouts import LAYOUTS


class Bundled(nn.Module):
    """The network of `gads-68`, or with `has_picture` that of `gads-hybrid`."""

    def __init__(self, has_picture: bool) -> None:
        super().__init__()
        self.groups = [list(group) for group in LAYOUTS["68-wide"].groups.values()]
        self.encoders = nn.ModuleList(nn.Linear(3, 64) for _ in self.groups)
        self.decoders = nn.ModuleList(nn.Linear(64, 32) for _ in self.groups)
        self.attention = nn.MultiheadAttention(32, 4, batch_first=True)
        self.final = nn.Sequential(nn.Linear(224, 32), nn.GELU(), nn.Linear(32, 32), nn.GELU())
        blocks = [(nn.Conv2d(n, 16, 5), nn.Tanh(), nn.AvgPool2d(2)) for n in (3, 16, 16)]
        dense = (nn.Flatten(), nn.Linear(256, 48), nn.Tanh(), nn.Linear(48, 32), nn.Tanh())
        self.picture = nn.Sequential(*sum(blocks, ()), *dense)
        self.head = nn.Linear(64 if has_picture else 32, 6)

    def forward(self, landmarks: np.ndarray, image: Image.Image | None) -> Tensor:
        points, gelu = torch.tensor(landmarks, device=DEVICE), nn.functional.gelu
        extent = (points.amax(1, True) - points.amin(1, True)).amax(2, True)
        points = (points - points[:, 30:31]) / extent
        parts = zip(self.groups, self.encoders, self.decoders, strict=True)
        x = torch.stack([gelu(d(gelu(e(points[:, g]).amax(1)))) for g, e, d in parts], 1)
        x = self.final((x + self.attention(x, x, x, need_weights=False)[0]).flatten(1))
        if image:
            x = torch.cat([x, self.picture(self.crops(landmarks, image))], 1)
        matrices = roma.special_gramschmidt(self.head(x).reshape(-1, 2, 3).mT)
        return roma.rotmat_to_euler("YXZ", matrices, degrees=True)

    def crops(self, points: np.ndarray, image: Image.Image) -> Tensor:
        low, high = points[..., :2].min(1), points[..., :2].max(1)
        centres, halves = (low + high) / 2, 0.75 * (high - low).max(1, keepdims=True)
        boxes = np.hstack([centres - halves, centres + halves]).tolist()
        crops = [image.crop(box).resize((64, 64), Image.Resampling.BILINEAR) for box in boxes]
        return torch.tensor(np.stack(crops), device=DEVICE).permute(0, 3, 1, 2) / 127.5 - 1


class Aflw2000(Dataset):
    def __init__(self, root: Path) -> None:
        self.files = sorted(root.glob("*.jpg"))
        self.prepare = v2.Compose(
            [v2.ToImage(), v2.ToDtype(torch.float32, True), v2.Normalize((0.45,) * 3, (0.225,) * 3)]
        )

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        points = scipy.io.loadmat(self.files[index].with_suffix(".mat"))["pt3d_68"][:2]
        centre, half = (points.min(1) + points.max(1)) / 2, 0.75 * np.ptp(points, 1).max()
        crop = Image.open(self.files[index]).crop((*(centre - half), *(centre + half)))
        return self.prepare(crop.resize((224, 224), Image.Resampling.BILINEAR)), torch.eye(3)


@torch.inference_mode()
def landmark_rate(points: np.ndarray, image: np.ndarray | None) -> float:
    """Faces a second, from arrays to an array of angles; with an `image`, by the Hybrid."""
    network = Bundled(image is not None).to(DEVICE).eval()
    picture = None if image is None else Image.fromarray(image)
    size = 256 if picture else 2048
    parts = [points[start : start + size] for start in range(0, len(points), size)]
    return len(points) / median_seconds(
        lambda: torch.cat([network(part, picture) for part in parts]).cpu().numpy()
    )


def sixdrepnet_rate(crop: np.ndarray) -> float:
    """Heads a second through the package's `predict`, with random weights."""
    import sixdrepnet
    from sixdrepnet.model import SixDRepNet

    with tempfile.NamedTemporaryFile() as weights:
        torch.save(SixDRepNet("RepVGG-B1g2", "", True, False).state_dict(), weights.name)
        model = sixdrepnet.SixDRepNet(0 if DEVICE == "cuda" else -1, weights.name)
    with torch.inference_mode():
        return 1 / median_seconds(lambda: model.predict(crop))


def export_resnet18(path: Path) -> None:
    network, example = (
        torchvision.models.resnet18(num_classes=6).eval(),
        torch.zeros(1, 3, 224, 224),
    )
    torch.onnx.export(
        network, (example,), path, input_names=["x"], dynamic_axes={"x": [0]}, dynamo=False
    )


@torch.inference_mode()
def evaluation_rate(root: Path) -> float:
    """Faces a second, from building ResNet-50 to the mean error."""
    start = time.perf_counter()
    network, faces = torchvision.models.resnet50(num_classes=6).to(DEVICE).eval(), Aflw2000(root)
    loader = DataLoader(
        faces, 64 if DEVICE == "cuda" else 16, num_workers=8 if DEVICE == "cuda" else 1
    )
    float(sum(geodesic_loss(network(x.to(DEVICE)), y.to(DEVICE)) for x, y in loader))
    return len(faces) / (clock() - start)

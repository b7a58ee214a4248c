"""The same work in PyTorch, as a competent user would write it."""

import math
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import roma
import scipy.io
import torch
import torchvision
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation
from timing import median_seconds
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision.transforms import v2

from hpe_jax.geometry.layouts import LAYOUTS

DEVICE = os.environ.get("HPE_PEER_DEVICE", "cpu")
_FLIP = np.diag([-1.0, 1.0, 1.0])


class Faces(Dataset):
    """300W-LP's files, with the augmentations of the `6drepnet` recipe."""

    def __init__(self, root: Path, size: int) -> None:
        self.root, self.size = root, size
        views = sorted(root.glob("AFW/*.jpg"))
        self.views = [view for view in views if self._points_file(view).exists()]
        self.photometric = v2.Compose(
            [
                v2.ColorJitter(brightness=0.2, contrast=0.3),
                v2.ToImage(),
                v2.ToDtype(torch.float32, scale=True),
                v2.RandomErasing(0.3, scale=(0.02, 0.25)),
            ]
        )
        self.normalise = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), inplace=True)

    def __len__(self) -> int:
        return len(self.views)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        view = self.views[index]
        pitch, yaw, roll = scipy.io.loadmat(view.with_suffix(".mat"))["Pose_Para"][0, :3]
        points = scipy.io.loadmat(self._points_file(view))["pts_3d"]
        side = 1.5 * np.ptp(points, 0).max() * random.uniform(0.8, 1.2)
        centre = (points.min(0) + points.max(0)) / 2 + side * np.random.uniform(-0.1, 0.1, 2)
        image = Image.open(view).convert("RGB")
        rotation = Rotation.from_euler("XYZ", [-pitch, yaw, roll]).as_matrix()
        if random.random() < 0.5:
            angle = random.uniform(-45, 45)
            image = image.rotate(-angle, Image.Resampling.BILINEAR, center=tuple(centre))
            rotation = Rotation.from_euler("z", angle, degrees=True).as_matrix() @ rotation
        image = image.crop((*(centre - side / 2), *(centre + side / 2)))
        image = image.resize((self.size, self.size), Image.Resampling.BILINEAR)
        if random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            rotation = _FLIP @ rotation @ _FLIP
        if random.random() < 0.2:
            image = image.filter(ImageFilter.GaussianBlur(self.size * random.uniform(0.003, 0.015)))
        pixels = (
            self.photometric(image).add_(torch.empty(3, 1, 1).uniform_(-0.08, 0.08)).clamp_(0, 1)
        )
        return self.normalise(pixels), torch.from_numpy(rotation).float()

    def _points_file(self, view: Path) -> Path:
        return self.root / "landmarks/AFW" / f"{view.stem}_pts.mat"


class Gads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.groups = [list(group) for group in LAYOUTS["68"].groups.values()]
        self.encoders = nn.ModuleList(nn.Linear(3, 64) for _ in self.groups)
        self.decoders = nn.ModuleList(nn.Linear(64, 32) for _ in self.groups)
        self.attention = nn.MultiheadAttention(32, 4, batch_first=True)
        self.final = nn.Sequential(
            nn.Linear(160, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 3)
        )

    def forward(self, points: Tensor) -> Tensor:
        points = (points - points[:, 30:31]) / (points.amax(1, True) - points.amin(1, True))
        parts = zip(self.groups, self.encoders, self.decoders, strict=True)
        x = torch.stack([d(e(points[:, g]).relu().amax(1)).relu() for g, e, d in parts], 1)
        return self.final(self.attention(x, x, x, need_weights=False)[0].flatten(1))


def geodesic_loss(six: Tensor, true: Tensor) -> Tensor:
    x = nn.functional.normalize(six[:, :3].float())
    z = nn.functional.normalize(torch.linalg.cross(x, six[:, 3:].float()))
    trace = (torch.stack([x, torch.linalg.cross(z, x), z], -1) * true).sum((1, 2))
    return torch.acos(((trace - 1) / 2).clamp(-1 + 1e-7, 1 - 1e-7)).mean()


def loading_rate(root: Path, size: int, batch: int) -> float:
    """Samples a second on one core."""
    torch.set_num_threads(1)
    faces = Faces(root, size)
    picks = range(len(faces))
    return batch / median_seconds(
        lambda: torch.stack([faces[i][0] for i in random.choices(picks, k=batch)])
    )


def rotations_rate(six: np.ndarray, *matrices: np.ndarray) -> float:
    """Rotations a second through all three functions."""
    columns = torch.tensor(six, device=DEVICE).reshape(-1, 2, 3).mT.contiguous()
    a, b = (torch.tensor(matrix, device=DEVICE) for matrix in matrices)
    works = (
        lambda: (roma.special_gramschmidt(columns), clock()),
        lambda: (roma.rotmat_geodesic_distance(a, b), clock()),
        lambda: (roma.rotmat_to_euler("XYZ", a, degrees=True), clock()),
    )
    return len(six) / sum(map(median_seconds, works))


def gads_rate(landmarks: np.ndarray, angles: np.ndarray, steps: int) -> float:
    """Samples a second in eager mode with a DataLoader."""
    data = TensorDataset(torch.tensor(landmarks), torch.tensor(angles))
    loader = DataLoader(data, 256, shuffle=True, drop_last=True)
    return _rate(Gads().to(DEVICE), nn.functional.l1_loss, loader, steps, fast=False)


def resnet_rate(
    root: Path, backbone: str, size: int, batch: int, steps: int, workers: int | None, fast: bool
) -> float:
    """Samples a second from files to weights; `fast` is compiled, in bfloat16, channels last.

    With `workers` None, one batch is loaded once and used again.
    """
    torch.backends.cudnn.benchmark = True
    loader = DataLoader(
        Faces(root, size),
        batch,
        shuffle=True,
        drop_last=True,
        num_workers=workers or 0,
        pin_memory=DEVICE == "cuda",
        persistent_workers=bool(workers),
    )
    network: Any = torchvision.models.get_model(backbone, num_classes=6).to(DEVICE)
    if fast:
        network = torch.compile(network.to(memory_format=torch.channels_last))
    return _rate(
        network, geodesic_loss, [next(iter(loader))] if workers is None else loader, steps, fast
    )


def _rate(
    network: Any, loss_of: Callable[..., Tensor], loader: Iterable[Any], steps: int, fast: bool
) -> float:
    def forever() -> Iterator[Any]:
        while True:
            yield from loader

    optimizer = torch.optim.Adam(network.parameters(), 1e-4, fused=fast or None)
    warm_up = math.ceil(steps / 4)
    for step, (inputs, labels) in zip(range(-warm_up, steps), forever(), strict=False):
        if step == 0:
            start = clock()
        inputs, labels = inputs.to(DEVICE, non_blocking=True), labels.to(DEVICE, non_blocking=True)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=fast):
            output = network(
                inputs.contiguous(memory_format=torch.channels_last) if fast else inputs
            )
        optimizer.zero_grad()
        loss_of(output, labels).backward()
        optimizer.step()
    return steps * len(inputs) / (clock() - start)


def clock() -> float:
    """The time, once the device has finished its work."""
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()

"""Our work in PyTorch, with its data in tensors. Each rate is given eager and compiled."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from timing import median_seconds
from torch import Tensor, nn
from torch_networks import Gads, SixDRepNet, normalised, sixd_to_matrix

DEVICE = os.environ.get("HPE_PEER_DEVICE", "cpu")
ON_GPU = DEVICE == "cuda"
Rates = dict[str, float]


def gads_step(landmarks: np.ndarray, angles: np.ndarray, batch: int) -> Rates:
    points, true = (torch.tensor(array, device=DEVICE).float() for array in (landmarks, angles))
    network = Gads().to(DEVICE)

    def batches() -> list[tuple[Tensor, Tensor]]:
        order = torch.randperm(len(points), device=DEVICE)
        return [(points[rows], true[rows]) for rows in order.split(batch) if len(rows) == batch]

    return _step_rates(network, lambda x, y: nn.functional.l1_loss(network(x), y), batches)


def picture_step(backbone: str, images: np.ndarray, rotations: np.ndarray, steps: int) -> Rates:
    """In bfloat16 on a GPU and float32 on a CPU, as ours is."""
    torch.backends.cudnn.benchmark = True
    network = SixDRepNet(backbone, images.shape[1]).to(DEVICE, memory_format=torch.channels_last)
    batch = torch.tensor(images, device=DEVICE), torch.tensor(rotations, device=DEVICE)

    def loss(crops: Tensor, true: Tensor) -> Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=ON_GPU):
            six = network(normalised(crops))
        trace = (sixd_to_matrix(six.float()) * true).sum((1, 2))
        return torch.acos(((trace - 1) / 2).clamp(-1 + 1e-7, 1 - 1e-7)).mean()

    return _step_rates(network.train(), loss, lambda: [batch] * steps)


@torch.inference_mode()
def rotation_maths(six: np.ndarray, *matrices: np.ndarray) -> Rates:
    """Through all three functions. Where compiling slows one, that one stays eager."""
    import roma

    columns = torch.tensor(six, device=DEVICE).reshape(-1, 2, 3).mT.contiguous()
    a, b = (torch.tensor(matrix, device=DEVICE) for matrix in matrices)
    calls = (
        partial(roma.special_gramschmidt, columns),
        partial(roma.rotmat_geodesic_distance, a, b),
        partial(roma.rotmat_to_euler, "XYZ", a, degrees=True),
    )
    seconds = np.array([[*_both_ways(call, lambda way: way()).values()] for call in calls])
    return {"eager": len(six) / seconds[:, 0].sum(), "compiled": len(six) / seconds.min(1).sum()}


@torch.inference_mode()
def landmark_poses(points: np.ndarray, image: np.ndarray | None) -> Rates:
    """From arrays to matrices and angles; with an `image`, by the Hybrid."""
    network, size = Gads(True, image is not None).to(DEVICE).eval(), 2000 if image is None else 50

    def poses(*inputs: Tensor) -> tuple[Tensor, Tensor]:
        m = sixd_to_matrix(network(*inputs))
        yaw, roll = torch.atan2(m[:, 0, 2], m[:, 2, 2]), torch.atan2(m[:, 1, 0], m[:, 1, 1])
        return m, torch.stack([yaw, m[:, 1, 2].asin(), roll], 1).rad2deg()

    def every_pose(way: Callable[..., tuple[Tensor, Tensor]]) -> None:
        for part in np.split(points, len(points) // size):
            inputs = [part] if image is None else [part, _crops(image, part)]
            for result in way(*(torch.from_numpy(array).to(DEVICE) for array in inputs)):
                result.cpu().numpy()

    return {way: len(points) / seconds for way, seconds in _both_ways(poses, every_pose).items()}


def export_resnet18(path: Path) -> None:
    network, example = SixDRepNet("resnet18", 224).eval(), torch.zeros(1, 3, 224, 224)
    torch.onnx.export(
        network, (example,), path, input_names=["x"], dynamic_axes={"x": [0]}, dynamo=False
    )


def _crops(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    low, high = points[..., :2].min(1), points[..., :2].max(1)
    zooms = 64 / (1.5 * (high - low).max(1))
    shifts = 32 - zooms[:, None] * (low + high) / 2
    matrices = np.dstack([zooms[:, None, None] * np.eye(2), shifts])
    return np.stack([cv2.warpAffine(image, matrix, (64, 64)) for matrix in matrices])


def _step_rates(network: nn.Module, loss: Callable[..., Tensor], batches: Callable) -> Rates:
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, fused=True)

    def steps(way: Callable[..., Tensor]) -> None:
        for batch in batches():
            torch.compiler.cudagraph_mark_step_begin()
            optimizer.zero_grad()
            way(*batch).backward()
            optimizer.step()

    count = sum(len(inputs) for inputs, _ in batches())
    return {way: count / seconds for way, seconds in _both_ways(loss, steps).items()}


def _both_ways(function: Callable, work: Callable[[Callable], object]) -> dict[str, float]:
    """The seconds that `work` takes with the function as it is, and compiled."""
    compiled = torch.compile(function, mode="reduce-overhead" if ON_GPU else None)

    def finished(way: Callable) -> None:
        work(way)
        if ON_GPU:
            torch.cuda.synchronize()

    seconds = median_seconds(partial(finished, function), partial(finished, compiled))
    return dict(zip(("eager", "compiled"), seconds, strict=True))

"""Reading PyTorch's checkpoints."""

import pickle
from pathlib import Path

import numpy as np


def read_state(path: Path) -> dict[str, np.ndarray]:
    """The state dict in a file, by PyTorch's weights-only loader, which runs no code from it."""
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such checkpoint")
    try:
        import torch
    except ImportError:
        raise OSError(
            f"{path}: reading it needs PyTorch; install hpe-jax's extra 'import'"
        ) from None
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError):
        raise ValueError(
            f"{path}: not a whole PyTorch checkpoint that holds only weights"
        ) from None
    # A training snapshot wraps the weights, and DataParallel prefixes their names.
    if isinstance(state, dict):
        state = state.get("model_state_dict", state.get("state_dict", state))
    if not isinstance(state, dict) or not all(map(torch.is_tensor, state.values())):
        raise ValueError(f"{path}: holds no state dict")
    return {name.removeprefix("module."): t.detach().float().numpy() for name, t in state.items()}

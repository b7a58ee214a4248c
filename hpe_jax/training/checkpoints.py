"""Orbax checkpoints of a run."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from hpe_jax.training.step import State


class Checkpoints:
    """Keeps the two newest. Orbax renames each into place, so a partial one is never read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        self._manager = ocp.CheckpointManager(
            self._folder, options=options, item_handlers=ocp.StandardCheckpointHandler()
        )

    @staticmethod
    def exist(folder: Path) -> bool:
        return any(path.name.isdigit() for path in folder.glob("*"))

    def latest_step(self) -> int:
        """0 if there is no checkpoint."""
        return self._manager.latest_step() or 0

    def save(self, step: int, state: State, best_score: float) -> None:
        self._manager.save(step, args=ocp.args.StandardSave(_tree(state, best_score)))

    def restore(self, like: State) -> tuple[State, float]:
        """The newest state, on the devices that `like` is on, and the best score until then."""
        step = self.latest_step()
        try:
            stored, wanted = self._manager.item_metadata(step)["state"], _tree(like, 0)
            wanted["state"] = {_stored_name(k, stored): v for k, v in wanted["state"].items()}
            tree = self._manager.restore(step, args=ocp.args.StandardRestore(wanted))
        except Exception as error:  # Orbax and TensorStore raise many kinds for a damaged file.
            raise ValueError(
                f"{self._folder / str(step)}: this checkpoint cannot be read "
                f"({type(error).__name__}); remove it to go on from the one before"
            ) from error
        leaves = [tree["state"][name] for name in wanted["state"]]
        return jax.tree.unflatten(jax.tree.structure(like), leaves), float(tree["best_score"])

    def close(self) -> None:
        self._manager.close()


def _tree(state: State, best_score: float) -> dict[str, Any]:
    # Flat names keep the stored layout free of other libraries' class names.
    leaves = jax.tree.leaves_with_path(state)
    named = {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
    return {"state": named, "best_score": np.array(best_score, float)}


def _stored_name(name: str, stored: Container[str]) -> str:
    """Format 1 has AdamW's state bare, and frozen layers among the statistics."""
    if name in stored:
        return name
    if name.startswith("params."):
        return name.replace("params.", "statistics.", 1)
    return name.replace("inner_states.learnt.inner_state.1.", "", 1)

"""Orbax checkpoints of a run."""

import shutil
from collections.abc import Container
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from hpe_jax.data.devices import on_primary, to_devices
from hpe_jax.io.working_copy import WorkingCopy
from hpe_jax.training.step import State

CHECKPOINTS = "checkpoints"
# Only a whole checkpoint has this file, in a folder that is named after its step.
_MARK = "_CHECKPOINT_METADATA"


class Checkpoints:
    """Keeps the two newest. Every host holds the whole state, so the first writes it alone."""

    def __init__(self, run: WorkingCopy) -> None:
        self._run, self._folder = run, (run.path / CHECKPOINTS).absolute()
        self._folder.mkdir(exist_ok=True)
        on_primary(self._remove_partial)
        host = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(
            primary_host=host, active_processes={host}, barrier_sync_key_prefix=f"host{host}"
        )
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2,
            create=False,
            enable_async_checkpointing=False,
            multiprocessing_options=alone,
        )
        handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
        self._manager = ocp.CheckpointManager(self._folder, options=options, item_handlers=handler)

    @staticmethod
    def exist(run: WorkingCopy) -> bool:
        return bool(_whole_steps(run.path / CHECKPOINTS))

    def latest_step(self) -> int:
        """0 if there is no checkpoint."""
        return max(map(int, _whole_steps(self._folder)), default=0)

    def save(self, step: int, state: State, best_score: float) -> None:
        """Also sends a run at a URL all else that is new, with the checkpoint's mark last."""

        def write() -> None:
            tree = _tree(jax.device_get(state), best_score)
            self._manager.save(step, args=ocp.args.StandardSave(tree), force=True)
            self._run.send(last=("config.json", _MARK))

        on_primary(write)

    def restore(self, like: State) -> tuple[State, float]:
        """The newest state, on every device, and the best score until then."""
        step, empty = self.latest_step(), jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), like)
        try:
            stored, wanted = self._manager.item_metadata(step)["state"], _tree(empty, 0)
            wanted["state"] = {_stored_name(k, stored): v for k, v in wanted["state"].items()}
            tree = self._manager.restore(step, args=ocp.args.StandardRestore(wanted))
        except Exception as error:  # Orbax and TensorStore raise many kinds for a damaged file.
            raise ValueError(
                f"{self._run}/{CHECKPOINTS}/{step}: this checkpoint cannot be read "
                f"({type(error).__name__}); remove it to go on from the one before"
            ) from error
        leaves = to_devices([tree["state"][name] for name in wanted["state"]])
        return jax.tree.unflatten(jax.tree.structure(like), leaves), float(tree["best_score"])

    def close(self) -> None:
        self._manager.close()

    def _remove_partial(self) -> None:
        """What a kill left half written, half sent or half removed."""
        whole = _whole_steps(self._folder)
        for path in self._folder.iterdir():
            if path.name.partition(".orbax-checkpoint-tmp")[0].isdigit() and path.name not in whole:
                shutil.rmtree(path)


def _whole_steps(folder: Path) -> list[str]:
    return [mark.parent.name for mark in folder.glob(f"*/{_MARK}") if mark.parent.name.isdigit()]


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

"""A run's `metrics.jsonl` and TensorBoard events, which only the first host writes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter

from hpe_jax.data.devices import is_primary
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.training.own_parts import Callback
from hpe_jax.weights.folder import RUN_LOG


class Log:
    """Opening it forgets what was logged after `step`, since those steps will be run again."""

    def __init__(self, run: Path, step: int, callbacks: Sequence[Callback] = ()) -> None:
        self._path, self._board, self._callbacks = run / RUN_LOG, None, callbacks
        if is_primary():
            kept = [row for row in read_json_lines(self._path) if row["step"] <= step]
            write_atomically(self._path, "".join(json.dumps(row) + "\n" for row in kept))
            self._board = SummaryWriter(str(run / "tensorboard"), purge_step=step + 1)

    def write(self, step: int, values: dict[str, Any]) -> None:
        if self._board is None:
            return
        with self._path.open("a") as file:
            file.write(json.dumps({"step": step, **values}) + "\n")
        for name, value in values.items():
            if value is not None:
                self._board.add_scalar(name, value, step)
        self._board.flush()
        for callback in self._callbacks:
            callback(step, dict(values))

    def close(self) -> None:
        if self._board:
            self._board.close()

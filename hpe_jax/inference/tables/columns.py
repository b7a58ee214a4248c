"""Results as lists by column name, which pandas and Polars take as they are."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from hpe_jax.inference.results import Frame, Head, Poses
from hpe_jax.inference.tables.motion import Motion, MotionRows
from hpe_jax.inference.tables.rows import head_rows, pose_cells
from hpe_jax.inference.tables.steps import Sample
from hpe_jax.inference.tables.summary import SUMMARY, Summary
from hpe_jax.io.pose_rows import COLUMNS, LANDMARKS, POSITION, Row
from hpe_jax.io.pose_tables import ANGLES

Results = Iterable[Frame] | Iterable[list[Head]] | Iterable[Head] | Poses


def tabulate(
    results: Results,
    *,
    velocity: bool = False,
    neutral: Sequence[float] | None = None,
    neutral_seconds: float | None = None,
    landmarks: bool = False,
) -> dict[str, list[Any]]:
    """The columns that `hpe predict` writes, but for `file`, with None in empty cells.

    `pandas.DataFrame` and `polars.DataFrame` take the result. No picture is kept.

    Args:
        results: What an estimator's call, `batch`, `track` or `from_landmarks` returns. For
            `batch`, `frame` counts the pictures.
        velocity: Add each track's angular velocity since the frame before, in degrees a second.
        neutral: Add the pose relative to this yaw, pitch and roll.
        neutral_seconds: Add the pose relative to each track's mean over its first so many seconds.
        landmarks: Add the 68 points.
    """
    motion, first = Motion(velocity, neutral, neutral_seconds), COLUMNS + POSITION
    filler, rows = MotionRows(motion, len(first)), []
    for batch in _batches(results, landmarks):
        if motion.needs_times and batch and batch[0][2] is None:
            raise ValueError("velocity and neutral_seconds need times: pass the frames of `track`")
        rows += filler.add(batch)
    table = _columns(first + motion.columns + LANDMARKS * landmarks, rows + filler.finish())
    return _without_empty(table, "file", *POSITION)


def summarise(table: Any) -> dict[str, list[Any]]:
    """The columns that `hpe predict --summary` writes, with a row for each track.

    `table` is the result of `tabulate` for a video, or a pandas or Polars table with such rows in
    the order of time. It may have a `file` column.
    """
    if absent := [name for name in ("frame", "time", "track", *ANGLES) if name not in table]:
        raise ValueError(f"expected a table of poses in a video; it lacks {', '.join(absent)}")
    blank = [None] * len(table["time"])
    columns = (table[name] if name in table else blank for name in COLUMNS)  # noqa: SIM401
    samples = [*map(Sample.of, zip(*columns, strict=True))]
    if samples and np.isnan([sample.time for sample in samples]).all():
        raise ValueError("expected a table of poses in a video; this one has no times")
    (summary := Summary()).add(samples)
    return _without_empty(_columns(SUMMARY, summary.rows()), "file")


def _batches(results: Results, landmarks: bool) -> Iterator[list[Row]]:
    if isinstance(results, Poses):
        if landmarks or results.yaw.ndim > 2:
            raise ValueError("expected the poses of (frames,) or (frames, faces), and no landmarks")
        cells = np.atleast_2d(pose_cells(results))
        yield [
            [None, index[0], None, index[1] if len(index) > 1 else None, *cells[index].tolist()]
            for index in np.ndindex(cells.shape[:-1])
        ]
        return
    for number, result in enumerate(results):
        if isinstance(result, Frame):
            start, heads = (None, result.number, float(result.time)), result.heads
            yield head_rows(start, heads, True, landmarks)
        elif isinstance(result, Head):
            yield head_rows((None, None, None), [result], True, landmarks)
        elif isinstance(result, list) and all(isinstance(head, Head) for head in result):
            yield head_rows((None, number, None), result, True, landmarks)
        else:
            raise ValueError(f"expected an estimator's results, got a {type(result).__name__}")


def _columns(names: Sequence[str], rows: Iterable[Row]) -> dict[str, list[Any]]:
    table: dict[str, list[Any]] = {name: [] for name in names}
    for row in rows:
        for column, cell in zip(table.values(), chain(row, [None] * len(names)), strict=False):
            column.append(cell if cell == cell else None)
    return table


def _without_empty(table: dict[str, list[Any]], *names: str) -> dict[str, list[Any]]:
    return {
        name: cells
        for name, cells in table.items()
        if name not in names or any(cell is not None for cell in cells)
    }

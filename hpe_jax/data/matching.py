"""Matching the rows of somebody's file to the samples of datasets."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from hpe_jax.geometry.boxes import overlap

# A box round a head overlaps the box round its face by about 0.35.
_SAME_HEAD = 0.1
_SAME_BOX = 0.75

Parts = tuple[str, ...]


def match_rows(
    files: Sequence[str],
    boxes: np.ndarray,
    row_files: Sequence[str],
    row_boxes: np.ndarray,
    where: Callable[[int], str],
) -> np.ndarray:
    """For each sample, the index of its row, or -1. Two rows for one head are an error.

    A row's file matches if either path ends with the other; if none does, by a unique base name.
    Boxes, NaN where a row has none, decide only in pictures with several heads or several rows.
    `where` names a row in messages.
    """
    samples_of: dict[Parts, list[int]] = defaultdict(list)
    for sample, file in enumerate(files):
        samples_of[_parts(file)].append(sample)
    ending_in: dict[Parts, list[Parts]] = defaultdict(list)
    for picture in samples_of:
        for start in range(len(picture)):
            ending_in[picture[start:]].append(picture)
    folders = {picture[-2] for picture in samples_of if len(picture) > 1}

    rows_of: dict[Parts, list[int]] = defaultdict(list)
    by_base_name: dict[Parts, list[int]] = defaultdict(list)
    for row, file in enumerate(row_files):
        parts = _parts(file)
        whole = [parts[start:] for start in range(len(parts)) if parts[start:] in samples_of]
        found = whole[:1] or ending_in.get(parts, [])
        if len(found) > 1:
            examples = " or ".join(files[samples_of[picture][0]] for picture in found[:2])
            raise ValueError(f"{where(row)}: {file} may be {examples}; give its folder too")
        if found:
            rows_of[found[0]].append(row)
        # A folder that the dataset has too is no stray prefix: the row is of another picture.
        elif len(ending_in.get(parts[-1:], [])) == 1 and not folders & set(parts[-2:-1]):
            by_base_name[ending_in[parts[-1:]][0]].append(row)

    matches = np.full(len(files), -1)
    for picture, rows in (rows_of or by_base_name).items():
        samples = samples_of[picture]
        if len(samples) == len(rows) == 1:
            matches[samples[0]] = rows[0]
            continue
        name, given = row_files[rows[0]], row_boxes[rows]
        if np.isnan(given).any():
            if len(samples) > 1:
                raise ValueError(
                    f"{where(rows[0])}: {name} shows {len(samples)} heads, "
                    "so its rows need x0, y0, x1, y1"
                )
            raise ValueError(f"{where(rows[1])}: a duplicate row for {name}")
        same = np.triu(overlap(given[:, None], given) > _SAME_BOX, 1)
        if same.any():
            raise ValueError(
                f"{where(rows[same.any(0).argmax()])}: a duplicate row for a head in {name}"
            )
        fit = overlap(boxes[samples][:, None], given)
        for sample, row in zip(*linear_sum_assignment(-fit), strict=True):
            if fit[sample, row] > _SAME_HEAD:
                matches[samples[sample]] = rows[row]
    return matches


def _parts(file: str) -> Parts:
    path = unicodedata.normalize("NFKC", file).lower().replace("\\", "/")
    return tuple(part for part in path.split("/") if part not in ("", "."))

"""Runs that repeat one experiment: with other seeds, or on other folds."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from hpe_jax.evaluation.entries import Scored
from hpe_jax.evaluation.metrics import METRICS, summarise
from hpe_jax.evaluation.protocols import Split, find_protocol

Training = dict[str, Any]
"""What a model records of its run; empty for a table of predictions."""

_WITHOUT_EFFECT = ("log_every", "checkpoint_every", "workers", "keep_pictures", "profile")


def seed_groups(trainings: Sequence[Training], *, any_fold: bool) -> list[list[int]]:
    """The indices of each set of two or more models whose runs differ only in their seeds."""
    groups = [
        # A seed that is given twice counts once.
        sorted({trainings[i]["settings"]["seed"]: i for i in reversed(group)}.values())
        for group in _alike(trainings, any_seed=True, any_fold=any_fold)
    ]
    return [group for group in groups if len(group) > 1]


def over_seeds(models: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The mean of the models' figures, with its 95% interval by Student's t."""
    n, names = len(models), [model["model"] for model in models]
    scores = {m: np.array([model[m] for model in models], float) for m in METRICS}
    means = {m: float(x.mean()) for m, x in scores.items() if np.isfinite(x).all()}
    deviations = {m: float(scores[m].std(ddof=1)) for m in means}
    margins = {m: float(stdtrit(n - 1, 0.975) * deviations[m] / np.sqrt(n)) for m in means}
    return {
        "model": f"{_common_name(names)}, mean of {n} seeds",
        "count": min(model["count"] for model in models),
        "missed": max(model["missed"] for model in models),
        **dict.fromkeys(METRICS) | means,
        "deviations": deviations,
        "intervals": {m: [means[m] - margins[m], means[m] + margins[m]] for m in means},
    }


def cross_validated(
    names: Sequence[str],
    trainings: Sequence[Training],
    splits: Sequence[Split],
    score: Callable[[int, list[Split]], Scored],
) -> tuple[list[Scored], list[Training]]:
    """One result for each set of runs that differ only in their folds, and one run's record of it.

    Each sample is predicted by the run that held it out. `score` takes a model's index.
    """
    held = [
        np.concatenate([_held_out(name, training, split) for split in splits])
        for name, training in zip(names, trainings, strict=True)
    ]
    groups = _alike(trainings, any_seed=False, any_fold=True)
    for group in groups:
        times = np.sum([held[i] for i in group], 0)
        if twice := [names[i] for i in group if (held[i] & (times > 1)).any()]:
            raise ValueError(f"{' and '.join(twice)}: hold out some of the same samples")

    def score_held(index: int) -> Scored:
        masks = np.split(held[index], np.cumsum([len(split.samples) for split in splits])[:-1])
        parts = zip(splits, masks, strict=True)
        return score(index, [Split(s.select(mask), how) for (s, how), mask in parts if mask.any()])

    pooled = [_pooled([score_held(i) for i in group], [held[i] for i in group]) for group in groups]
    return pooled, [trainings[group[0]] for group in groups]


def _held_out(name: str, training: Training, split: Split) -> np.ndarray:
    whole = split.samples.whole()
    for source in training.get("data", []):
        protocol = find_protocol(source["protocol"])
        if protocol and protocol.is_fold and source["dataset"] == whole.identity:
            if (held := np.isin(split.samples.rows, protocol.test(whole).rows)).any():
                return held
            raise ValueError(f"{name}: --min-size leaves nothing of {protocol.name} to score")
    raise ValueError(
        f"{name}: cross-validation needs runs trained on {whole.source} "
        "with --protocol fold-I-of-K or subject-NAME"
    )


def _pooled(folds: Sequence[Scored], held: Sequence[np.ndarray]) -> Scored:
    def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
        whole = np.full((len(held[0]), *parts[0].shape[1:]), np.nan, parts[0].dtype)
        for mask, part in zip(held, parts, strict=True):
            whole[mask] = part
        return whole

    notes = list(dict.fromkeys(note for fold in folds for note in fold.notes))
    if absent := int((~np.any(held, 0)).sum()):
        notes.append(f"no run held out {absent} of the samples, which count as missed")
    return replace(
        folds[0],
        name=_common_name([fold.name for fold in folds]),
        predicted=joined([fold.predicted for fold in folds]),
        errors={m: joined([fold.errors[m] for fold in folds]) for m in METRICS},
        notes=notes,
        log=[],
        folds=[{"model": fold.name, **summarise(fold.errors)} for fold in folds],
    )


def _alike(trainings: Sequence[Training], *, any_seed: bool, any_fold: bool) -> list[list[int]]:
    def experiment(training: Training) -> object:
        ignored = (*_WITHOUT_EFFECT, "seed") if any_seed else _WITHOUT_EFFECT
        keys = ("dataset", "landmarks", "teacher", *(() if any_fold else ("protocol", "digest")))
        return (
            [training.get(key) for key in ("recipe", "options")],
            sorted(item for item in training.get("settings", {}).items() if item[0] not in ignored),
            [[source.get(key) for key in keys] for source in training.get("data", [])],
            "init" in training and experiment(training["init"]),
        )

    groups = defaultdict(list)
    for index, training in enumerate(trainings):
        if "settings" in training:
            groups[repr(experiment(training))].append(index)
    return list(groups.values())


def _common_name(names: Sequence[str]) -> str:
    """The names as one, with a star where they differ."""
    if len(set(names)) == 1:
        return names[0]
    start = os.path.commonprefix(list(names))  # noqa: RUF071
    end = os.path.commonprefix([name[len(start) :][::-1] for name in names])  # noqa: RUF071
    return f"{start}*{end[::-1]}"

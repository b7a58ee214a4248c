"""`hpe_jax.train`."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import jax
import optax
from flax import nnx

from hpe_jax.data.devices import compile_together, on_primary
from hpe_jax.data.sources import Source
from hpe_jax.evaluation.predict import with_inputs
from hpe_jax.evaluation.selection import Selection
from hpe_jax.io.progress import note
from hpe_jax.io.urls import as_path, url_of
from hpe_jax.io.working_copy import WorkingCopy
from hpe_jax.kinds.own_network import OwnNetwork
from hpe_jax.training.applicable import with_changes
from hpe_jax.training.checkpoints import Checkpoints
from hpe_jax.training.first_weights import first_model, is_model
from hpe_jax.training.inputs import for_training, labelled, landmark_input
from hpe_jax.training.loop import run_steps
from hpe_jax.training.optimizer import is_in
from hpe_jax.training.own_parts import Callback, OwnParts
from hpe_jax.training.plan import Plan
from hpe_jax.training.recipe import Recipe
from hpe_jax.training.recipes import find_recipe
from hpe_jax.training.run_folder import ENTRIES, check_shared, claim, first_defaults, locked
from hpe_jax.training.run_splits import hold_out
from hpe_jax.weights import Model, ModelConfig, load_model
from hpe_jax.weights.folder import load_config
from hpe_jax.weights.names import is_bundled

PathLike = str | os.PathLike[str]


def train(
    recipe: str | Recipe,
    data: Source | Sequence[Source],
    out: PathLike,
    *,
    mix: Sequence[float] | None = None,
    eval_data: Source | Sequence[Source] = (),
    init: PathLike | None = None,
    teacher: PathLike | None = None,
    network: nnx.Module | None = None,
    optimizer: optax.GradientTransformation | None = None,
    callbacks: Sequence[Callback] = (),
    **settings: Any,
) -> Model:
    """Train into the run folder `out`, or resume the run that is there, and return its best model.

    Args:
        recipe: A recipe or its name.
        data: `NAME:PATH`, a sequence of your own samples, or a list of those.
        out: The run folder, which like a model or a dataset may be at a URL.
        mix: Each source's share of a batch; by default, its share of the samples.
        eval_data: Scored and logged at every validation, but never used to choose the model.
        init: A model to fine-tune. Its network and crop take the place of a named recipe's.
        teacher: A model like compact360, which labels the data that has no poses.
        network: Your own Flax module, in place of the recipe's network. It is left unchanged.
        optimizer: An Optax transformation, in place of the recipe's AdamW and its schedule.
        callbacks: Functions that get the step and the figures of each line of the log.
        **settings: Any settings of the recipe, such as `steps=1000`, and `protocol`, `landmarks`,
            `angles`, `frame_list` and `min_size`; see `Selection`. `loss` may also be a function
            from predicted and true (batch, 3, 3) rotations to a loss, or to its terms by name.
    """
    compile_together()
    selection = Selection.take(settings)
    own_loss = settings.pop("loss") if callable(settings.get("loss")) else None
    own = OwnParts(network, own_loss, optimizer, callbacks)
    base = starting_recipe(recipe, init, network, out)
    recipe = with_changes(base, settings, own, fine_tunes=init is not None)
    _check_batch_size(recipe.fitting.batch_size)
    if "rotation" not in recipe.kind.LABELS and (
        eval_data or recipe.fitting.validation_fraction or own_loss
    ):
        raise ValueError(
            "a detector gives no pose to validate or to take a loss of; "
            "score its run with hpe eval --detect --detector RUN"
        )
    parent = load_config(init) if init else None
    check_shared(out)

    datasets, watched = selection.open(data, eval_data)
    splits = [labelled(selection.split(d, train=True), recipe, teacher) for d in datasets]
    if teacher and not any(split.samples.teacher for split in splits):
        raise ValueError("--teacher does not apply: all of this data has its labels")
    if selection.landmarks != Selection().landmarks and not recipe.landmark:
        raise ValueError(f"--landmarks does not apply: recipe {recipe.name} reads none")
    landmarks = landmark_input(recipe, parent, splits, selection.landmarks)
    config = ModelConfig(recipe.network, recipe.picture, landmarks)
    run_splits = hold_out(
        [for_training(split, config, selection.landmarks) for split in splits],
        recipe.fitting.validation_fraction,
        mix,
        [
            with_inputs(selection.split(d, train=False), config, selection.landmarks)
            for d in watched
        ],
    )
    plan = Plan(recipe, run_splits)

    origin = {
        "recipe": recipe.name,
        "data": run_splits.describe(),
        "settings": recipe.settings(),
        "options": own.describe()
        | {
            "mix": None if mix is None else run_splits.weights,
            "min_size": selection.min_size,
            "bundled teacher": teacher if is_bundled(teacher) else None,
        },
    }
    pretrained = recipe.fitting.pretrained
    ancestor = parent or (load_config(pretrained) if is_model(pretrained) else None)
    config = replace(config, training=origin | ({"init": ancestor.training} if ancestor else {}))
    how = {
        "mix": run_splits.weights,
        "init": init and (url_of(init) or os.path.normpath(init)),
        "layout": landmarks and asdict(landmarks.layout),
        "total_steps": plan.steps,
        "defaults": base.settings(),
    }
    with WorkingCopy(out, ENTRIES) as run:
        # A checkpoint holds every weight, so a run that resumes needs no first ones.
        resumes = Checkpoints.exist(run)
        first = Model(config, network) if resumes else first_model(recipe, config, init, network)
        for layer in recipe.fitting.frozen:
            if not any(is_in(name, [layer]) for name in first.tensors):
                raise ValueError(f"--frozen {layer}: the network has no such layer")
        if recipe.fitting.batch_norm == "per-device" and not _has_batch_norm(first.abstract):
            raise ValueError("--batch-norm does not apply: the network has no BatchNorm")
        on_primary(lambda: run.enter_context(locked(run.path)))
        by_bundled = any(map(is_bundled, (teacher, *selection.landmarks)))
        on_primary(lambda: claim(run, origin | how, by_bundled))
        checkpoints = run.enter_context(closing(Checkpoints(run)))
        if checkpoints.latest_step() < plan.steps:
            note(f"{run}: {plan.describe()}")
            run_steps(plan, first, run.path, checkpoints, own)
            on_primary(run.send)
        else:
            note(f"{run}: all {plan.steps} steps are done; a larger --steps extends the run")
        return load_model(as_path(out), network)


def starting_recipe(
    recipe: str | Recipe, init: PathLike | None, network: nnx.Module | None, run: PathLike | None
) -> Recipe:
    """The recipe before any setting is changed.

    A named one has the network and the input of the model `init`, and the defaults that it had
    when the run in the folder `run` began.
    """
    name = recipe if isinstance(recipe, str) else None
    if isinstance(recipe, str):
        recipe = (
            find_recipe(recipe) if init is None else _for_fine_tuning(find_recipe(recipe), init)
        )
    if network is not None:
        own = OwnNetwork(type(network).__name__, getattr(recipe.network, "layout", None))
        recipe = replace(recipe, network=own)
    if name and run and (defaults := first_defaults(run, recipe.name)):
        return recipe.as_first_defined(defaults)
    return recipe


def _for_fine_tuning(recipe: Recipe, init: PathLike) -> Recipe:
    config = load_config(init)
    if (bool(config.picture), bool(config.landmarks)) != (
        bool(recipe.picture),
        bool(recipe.landmark),
    ):
        trained_by = config.training.get("recipe", "6drepnet")
        raise ValueError(
            f"{init}: reads other inputs than recipe {recipe.name} gives; use {trained_by}"
        )
    return replace(recipe, network=config.network, picture=config.picture)


def _has_batch_norm(network: nnx.Module) -> bool:
    return any(isinstance(layer, nnx.BatchNorm) for _, layer in nnx.iter_modules(network))


def _check_batch_size(size: int) -> None:
    devices = jax.device_count()
    if size % devices:
        below = size // devices * devices
        working = " or ".join(str(n) for n in (below, below + devices) if n)
        raise ValueError(f"batch size {size} does not divide over {devices} devices: use {working}")

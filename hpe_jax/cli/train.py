"""`hpe train`."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, make_dataclass

from hpe_jax.cli.own_network import own_network
from hpe_jax.cli.parse import Place, Sources, flag_names, parse
from hpe_jax.cli.runtime import Hosts, tune_process
from hpe_jax.evaluation.selection import Selection
from hpe_jax.io.atomic import check_not_standard_output
from hpe_jax.training.api import starting_recipe, train
from hpe_jax.training.recipes import RECIPES


@dataclass(frozen=True)
class Run:
    """What to train on, and where to keep the run."""

    data: Sources
    """Datasets, such as 300w_lp:data/300W_LP, or toy."""
    out: Place
    """The run folder, or its URL. The same command again resumes it."""
    mix: tuple[float, ...] | None = None
    """Each dataset's share of a batch; by default, its share of the samples."""
    eval_data: Sources = ()
    """Scored and logged at every validation, but never used to choose the model."""
    init: str | None = None
    """A model to fine-tune. Its network and crop take the place of the recipe's."""
    teacher: str | None = None
    """A model like compact360, which labels the datasets that have no poses."""
    network: str | None = None
    """MODULE:FACTORY, which makes your own Flax module, in place of the recipe's network."""


def main(arguments: Sequence[str]) -> int:
    tune_process()
    names, asks_help = ", ".join(RECIPES), {"-h", "--help"} & set(arguments)
    if not arguments or arguments[0].startswith("-"):
        usage = f"hpe train RECIPE --data NAME:PATH --out RUN, with RECIPE one of {names}"
        if not asks_help:
            raise ValueError(f"the recipe comes first: {usage}")
        print(f"usage: {usage}\n\nEvery setting of a recipe is a flag; see hpe train RECIPE --help")
        return 0

    # The flags and their defaults depend on the recipe and on the model that is fine-tuned.
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--init", "--network", "--out"):
        early.add_argument(flag, nargs="?")
    first = early.parse_known_args(arguments)[0]
    check_not_standard_output(first.out)
    # JAX joins hosts only before its first computation, such as making a network.
    if not asks_help:
        parse(Hosts, "train", arguments, among_others=True).join()
    network = own_network(first.network)
    recipe = starting_recipe(arguments[0], first.init, network, first.out)
    sections = [
        (name, type(value), field(default=value)) for name, value in recipe.sections().items()
    ]
    flags = make_dataclass(
        "Flags",
        [
            ("run", Run),
            ("selection", Selection, field(default=Selection())),
            *sections,
            ("hosts", Hosts, field(default=Hosts())),
        ],
    )
    given = asdict(parse(flags, f"train {recipe.name}", arguments[1:], "Train, or resume a run."))

    del given["hosts"]
    run, named = given.pop("run") | {"network": network}, flag_names(arguments)
    settings = {k: v for section in given.values() for k, v in section.items() if k in named}
    model = train(arguments[0], **run, **settings)
    print(f"{run['out']}: holds the model of step {model.config.training['step']}")
    return 0

"""Importing modules on first use, so that prediction starts without JAX or dataset libraries."""

import sys
from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

_FOR_DATASETS = ("array_record", "grain", "tensorflow_datasets")


def import_part(name: str) -> ModuleType:
    """A module of this package, or the reason why this platform cannot have it."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in _FOR_DATASETS:
            raise
        raise OSError(
            "training, scoring and previews read datasets with ArrayRecord, Grain and TFDS, which "
            "are not installed. ArrayRecord has no build for Windows: there, use WSL"
        ) from error


def on_first_use(package: str, *modules: str) -> Callable[[str], Any]:
    """A `__getattr__` that finds the names of the package's `__all__` in these modules, or all."""

    def attribute(name: str) -> Any:
        namespace = vars(sys.modules[package])
        if name not in namespace["__all__"]:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        for module in modules or (each.name for each in iter_modules(namespace["__path__"])):
            found = vars(import_module(f"{package}.{module}"))
            namespace |= {key: found[key] for key in namespace["__all__"] if key in found}
        return namespace[name]

    return attribute

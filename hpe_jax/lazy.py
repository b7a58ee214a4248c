"""Packages that import their modules on first use, so that prediction can start without JAX."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any


def on_first_use(package: str, modules: Sequence[str]) -> Callable[[str], Any]:
    """A `__getattr__` that finds the names of the package's `__all__` in these of its modules."""

    def attribute(name: str) -> Any:
        namespace = vars(sys.modules[package])
        if name not in namespace["__all__"]:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        for module in modules:
            found = vars(import_module(f"{package}.{module}"))
            namespace |= {key: found[key] for key in namespace["__all__"] if key in found}
        return namespace[name]

    return attribute

"""Write docs/api.md from the docstrings of the public names: python scripts/api_reference.py

The source is parsed and not imported, so signatures read as they are written.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
PACKAGES = (
    "hpe_jax",
    "hpe_jax.inference",
    "hpe_jax.training",
    "hpe_jax.rotations",
    "hpe_jax.testing",
)
INTRODUCTION = """# API reference

`python scripts/api_reference.py` makes this page from the docstrings. For examples, see
[prediction](prediction.md), [training](training.md), [evaluation](evaluation.md) and
[rotations](rotations.md)."""
WIDTH = 100


def reference() -> str:
    """The page. A name that several packages export stands under the first."""
    blocks, seen = [INTRODUCTION], set()
    for package in PACKAGES:
        blocks += [f"## `{package}`", _prose(ast.get_docstring(_parsed(package)))]
        for name in _exported(package):
            if (node := _definition(package, name)) and node not in seen:
                seen.add(node)
                blocks += _class(node) if isinstance(node, ast.ClassDef) else _function(node)
    return "\n\n".join(filter(None, blocks)) + "\n"


@cache
def _parsed(module: str) -> ast.Module:
    path = ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_text(encoding="utf-8"))


def _exported(package: str) -> list[str]:
    assignments = (node for node in _parsed(package).body if isinstance(node, ast.Assign))
    return next(
        ast.literal_eval(a.value) for a in assignments if ast.unparse(a.targets[0]) == "__all__"
    )


def _definition(module: str, name: str) -> ast.FunctionDef | ast.ClassDef | None:
    """The function or class, followed through imports. None for anything else."""
    for node in _parsed(module).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return node
    for node in ast.walk(_parsed(module)):
        is_elsewhere = isinstance(node, ast.ImportFrom) and node.module != module
        if is_elsewhere and name in (alias.name for alias in node.names):
            return _definition(node.module, name)
    return None


def _function(node: ast.FunctionDef, owner: str = "") -> Iterator[str]:
    yield f"#### `{owner}.{node.name}`" if owner else f"### `{node.name}`"
    yield f"```python\n{_signature(node)}\n```"
    yield _prose(ast.get_docstring(node))


def _class(node: ast.ClassDef) -> Iterator[str]:
    yield f"### `{node.name}`"
    yield _prose(ast.get_docstring(node))
    rows, methods = [], []
    for member, after in pairwise([*node.body, None]):
        if isinstance(member, ast.AnnAssign):
            text = after.value.value if isinstance(after, ast.Expr) else ""
            rows.append((ast.unparse(member.target), _code(member.annotation), text))
        elif isinstance(member, ast.FunctionDef) and (text := ast.get_docstring(member)):
            if member.name.startswith("_") and member.name != "__call__":
                continue
            if any("property" in ast.unparse(d) for d in member.decorator_list):
                rows.append((member.name, _code(member.returns), text))
            else:
                methods += _function(member, node.name)
    if rows:
        yield _table(("Attribute", "Type", "Holds"), [(f"`{n}`", f"`{t}`", d) for n, t, d in rows])
    yield from methods


def _signature(node: ast.FunctionDef) -> str:
    """As `def` has it, with a parameter a line if it is too long for one."""
    args = node.args
    plain = [arg for arg in (*args.posonlyargs, *args.args) if arg.arg != "self"]
    defaults = [None] * (len(plain) - len(args.defaults)) + args.defaults
    parts = [*map(_parameter, plain, defaults)]
    if args.vararg or args.kwonlyargs:
        parts.append("*" + (_parameter(args.vararg) if args.vararg else ""))
    parts += map(_parameter, args.kwonlyargs, args.kw_defaults)
    if args.kwarg:
        parts.append("**" + _parameter(args.kwarg))
    start, end = f"def {node.name}(", f") -> {_code(node.returns)}"
    if len(line := start + ", ".join(parts) + end) <= WIDTH:
        return line
    return "\n".join([start, *(f"    {part}," for part in parts), end])


def _parameter(arg: ast.arg, default: ast.expr | None = None) -> str:
    return f"{arg.arg}: {_code(arg.annotation)}" + (f" = {_code(default)}" if default else "")


def _code(node: ast.expr) -> str:
    return ast.unparse(node).replace("'", '"')


def _prose(docstring: str | None) -> str:
    """Markdown, with an `Args:` section as a table."""
    text, _, arguments = (docstring or "").partition("\nArgs:\n")
    if not arguments:
        return text
    rows = re.findall(r"^    ([*\w]+): (.*(?:\n        .*)*)", arguments, re.MULTILINE)
    return f"{text}\n" + _table(("Argument", "Is"), [(f"`{name}`", about) for name, about in rows])


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |" for row in (header, *cells)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

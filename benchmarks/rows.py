"""The rows that the benchmarks print and write."""

import argparse
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def row(name: str, ours: float | None, peer: float | None, target: float, unit: str) -> Row:
    """`ours` and `peer` are rates."""
    ratio = ours / peer if ours and peer else None
    return {
        "name": name,
        "ours": ours,
        "peer": peer,
        "ratio": ratio,
        "target": target,
        "unit": unit,
    }


def run_parts(
    parts: Sequence[Callable[[Path], Iterable[Row]]], description: str | None, folder: str
) -> None:
    """Run the parts that the command line asks for, on the dataset `folder`."""
    import jax

    from hpe_jax.io.atomic import write_json

    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    test_data = os.environ.get("HPE_TEST_DATA")
    parser.add_argument(
        "--data",
        type=Path,
        required=not test_data,
        default=f"{test_data}/{folder}",
        help=f"the {folder} folder",
    )
    parser.add_argument("--json", type=Path, help="where to write the rows")
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    flags = parser.parse_args()
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, {os.cpu_count()} cores")
    rows = []
    for result in (result for name in flags.only for result in by_name[name](flags.data)):
        rows.append(result)
        figures = "{ours:,.1f} against {peer:,.1f} {unit}: {ratio:.2f}×, target {target}×"
        busy = f"; GPU busy {percent:.0f}%" if (percent := result.get("gpu_busy_percent")) else ""
        print(
            f"{result['name']}: "
            f"{figures.format(**result) if result['ratio'] else 'not measured'}{busy}",
            flush=True,
        )
    if flags.json:
        write_json(flags.json, rows)

"""The rows that the benchmarks print and write."""

import argparse
import json
import os
import platform
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Part = Callable[[Path], Iterable[Row]]


def row(key: str, name: str, ours: float, peers: Mapping[str, float], unit: str) -> Row:
    """Rates: ours, and the peer's in each way that it was run. The best of those counts."""
    peer = max(peers.values())
    figures = {"ours": ours, "peer": peer, "ratio": ours / peer, "peer_ways": peers}
    return {"key": key, "name": name, **figures, "unit": unit}


def run_parts(parts: Mapping[str, Part], description: str | None, folder: str) -> None:
    """Run the parts that the command line asks for, on the dataset `folder`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    default = Path(os.environ.get("HPE_TEST_DATA", "data"), folder)
    parser.add_argument("--data", type=Path, default=default, help=f"the {folder} folder")
    parser.add_argument("--json", type=Path, help="where to write the rows")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    flags = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores")
    rows = []
    for result in (result for key in flags.only for result in parts[key](flags.data)):
        rows.append(result)
        way = max(result["peer_ways"], key=result["peer_ways"].get)
        line = "| `{key}` | {name} | {way} | {ours:,.1f} | {peer:,.1f} | {ratio:.2f}× |"
        print(line.format(way=way, **result), flush=True)
        if flags.json:
            flags.json.write_text(json.dumps(rows, indent=2) + "\n")

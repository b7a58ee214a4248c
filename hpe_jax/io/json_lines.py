"""JSON Lines."""

import json
from pathlib import Path
from typing import Any


def read_json_lines(path: Path) -> list[dict[str, Any]]:
    """The whole lines of a file that may be missing, or still being written."""
    # What follows the last line break is empty, or a line that was cut short.
    lines = path.read_text().split("\n")[:-1] if path.is_file() else []
    try:
        return [json.loads(line) for line in lines if line.strip()]
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}: a line is not JSON ({error.doc[:40]!r})") from None

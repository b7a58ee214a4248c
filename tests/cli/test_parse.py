import sys
from dataclasses import dataclass

import pytest

from hpe_jax.cli.parse import parse


@dataclass
class Flags:
    count: int = 1


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_a_complaint_is_one_plain_line_on_any_terminal(encoding, monkeypatch, tmp_path):
    with (tmp_path / "terminal").open("w", encoding=encoding) as terminal:
        terminal.isatty = lambda: True
        monkeypatch.setattr(sys, "stdout", terminal)
        monkeypatch.setenv("TERM", "xterm")
        with pytest.raises(ValueError, match=r"--count.*'many'.*hpe eval --help$") as raised:
            parse(Flags, "eval", ["--count", "many"])
    assert not set(str(raised.value)) & set("\n\x1b│─|+")

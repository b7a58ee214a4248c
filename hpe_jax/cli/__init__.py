"""The `hpe` command: argument parsing and printing only."""

import atexit
import io
import keyword
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

from hpe_jax.io.signals import Terminated, stop_on_signals
from hpe_jax.lazy import import_part

# A command's module is imported only when it runs, so that `hpe --help` answers at once.
_COMMANDS = {
    "predict": "write the poses of the heads in pictures, videos or landmark files",
    "train": "train a model from a recipe, or resume a run",
    "eval": "score models or tables of predictions on a dataset",
    "preview": "draw a dataset's heads and its distribution of poses",
    "export": "write a model as ONNX",
    "import": "turn a 6DRepNet or 6DRepNet360 checkpoint into a model folder",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input is one line on stderr."""
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    # Image libraries would otherwise print their own account of a broken file before ours.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # File names that are not UTF-8 are printed as they are.
        sys.stdout.reconfigure(errors="surrogateescape")
    stopped: list[int] = []
    if argv is None:
        # Registered before any library's handler, and so run after them all.
        atexit.register(_leave, stopped)
    try:
        with stop_on_signals():
            return _run(command, arguments)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, FloatingPointError) as error:
        print("error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        is_ctrl_c = not isinstance(stop, Terminated)
        print("interrupted" if is_ctrl_c else "terminated", file=sys.stderr)
        stopped.append(130 if is_ctrl_c else 128 + stop.args[0])
        return stopped[0]


def _leave(stopped: list[int]) -> None:
    """A compilation that a signal cut off goes on in its thread, and would crash the teardown."""
    if stopped:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(stopped[0])


def _run(command: str, arguments: Sequence[str]) -> int:
    if command in ("-h", "--help"):
        lines = "\n".join(f"  {name:<9}{purpose}" for name, purpose in _COMMANDS.items())
        print(f"usage: hpe COMMAND [--help]\n\nHead pose estimation in JAX.\n\ncommands:\n{lines}")
        return 0
    if command == "--version":
        print(version("hpe-jax"))
        return 0
    if command not in _COMMANDS:
        raise ValueError(f"unknown command {command!r}: choose from {', '.join(_COMMANDS)}")
    module = f"{command}_" if keyword.iskeyword(command) else command
    return import_part(f"hpe_jax.cli.{module}").main(arguments)

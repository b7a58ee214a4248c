"""The bundled models, by name."""

from pathlib import Path

BUNDLED = Path(__file__).with_name("bundled")
DEFAULT_MODEL, DEFAULT_DETECTOR, DEFAULT_VERIFIER = "compact360", "head-detector", "head-verifier"


def bundled_names() -> list[str]:
    return sorted(config.parent.name for config in BUNDLED.glob("*/config.json"))


def is_bundled(name: object) -> bool:
    return isinstance(name, str) and name.lower() in bundled_names()

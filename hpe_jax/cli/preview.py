"""`hpe preview`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from hpe_jax.cli.parse import Place, Sources, flag_names, parse
from hpe_jax.data.augmentation import Augmentation, GeometricAugmentation
from hpe_jax.data.photometric import PhotometricAugmentation
from hpe_jax.data.preview import write_preview
from hpe_jax.evaluation.selection import Selection
from hpe_jax.inference.files.drawn_paths import SIGNATURE
from hpe_jax.io.atomic import check_ours, check_outputs
from hpe_jax.io.settings import changed
from hpe_jax.io.working_copy import output

_MOST = 512


@dataclass(frozen=True)
class Flags:
    """Draw a contact sheet of a dataset with its labels' axes, and its distribution of poses."""

    data: Sources
    """Datasets, such as aflw2000:data/AFLW2000, or toy."""
    out: Place = "preview.png"
    """The picture to write: .png, .jpg or .pdf."""
    count: int = 48
    """Heads on the sheet, for each dataset."""
    seed: int = 0
    """Decides which heads, and their augmentation."""
    augment: bool = False
    """Show the crops as training sees them, with the settings below."""
    selection: Selection = Selection()
    geometric: GeometricAugmentation = GeometricAugmentation()
    photometric: PhotometricAugmentation = PhotometricAugmentation()


def main(arguments: Sequence[str]) -> int:
    flags = parse(Flags, "preview", arguments)
    if not 1 <= flags.count <= _MOST or flags.seed < 0:
        raise ValueError(f"--count must be from 1 to {_MOST}, and --seed at least 0")
    if Path(flags.out).suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf"):
        raise ValueError(f"{flags.out}: --out must end in .png, .jpg or .pdf")
    with output(flags.out) as out:
        check_outputs([out])
        if "out" not in flag_names(arguments):
            check_ours(out, SIGNATURE)
    selection = Selection.take(
        asdict(flags.selection) | {"protocol": flags.selection.protocol or "all"}
    )
    (datasets,) = selection.open(flags.data)
    shown = [selection.split(dataset, train=not dataset.has_poses).samples for dataset in datasets]
    augmentation = Augmentation(
        changed(flags.geometric, {}, "preview"), changed(flags.photometric, {}, "preview")
    )
    with output(flags.out) as out:
        write_preview(shown, out, augmentation if flags.augment else None, flags.count, flags.seed)
    print(flags.out)
    return 0

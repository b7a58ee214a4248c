"""The options, common to training, scoring and previews, that decide which samples are used."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.landmarks import OWN
from hpe_jax.data.matching import match_rows
from hpe_jax.data.sources import Source, open_datasets
from hpe_jax.evaluation.protocols import (
    DEFAULT_PROTOCOLS,
    PROTOCOLS,
    Protocol,
    Split,
    find_protocol,
)
from hpe_jax.geometry.boxes import is_proper, size_of
from hpe_jax.io.box_tables import boxes_in
from hpe_jax.io.cache import readable
from hpe_jax.io.pose_tables import read_pose_table
from hpe_jax.io.settings import Amount, Count, convert
from hpe_jax.rotations import Convention

_LISTED = 30


@dataclass(frozen=True)
class Selection:
    """Which samples are used, and how."""

    protocol: str | None = None
    """Fixes the samples, the split and the crop. By default, each dataset's own.
    fold-I-of-K and subject-NAME hold out whole photos, people or sequences."""
    landmarks: tuple[str, ...] = (OWN,)
    """For models that read them: dataset, compact360, facemesh:MODEL_FILE, or landmark files."""
    angles: Convention | None = None
    """The convention of the yaw, pitch and roll in your tables."""
    frame_list: str | None = None
    """The table of frames and boxes for the protocol biwi-subset."""
    min_size: Amount = 0.0
    """Leave out heads whose loose crop, 3 times the box, is smaller (px). The paper takes 320."""
    frame_stride: Count = 1
    """Prepare only every so many of Panoptic's frames, of which there are 30 a second."""

    @staticmethod
    def take(options: dict[str, object]) -> "Selection":
        """Remove the options that belong here from a function's keywords, and check them."""
        given = {key: options.pop(key) for key in Selection.__dataclass_fields__ if key in options}
        if isinstance(given.get("landmarks"), str | Path):
            given["landmarks"] = [given["landmarks"]]
        selection = convert(given, Selection, "options")
        if selection.protocol and not selection.named:
            raise ValueError(
                f"unknown protocol {selection.protocol!r}: choose from {', '.join(PROTOCOLS)}, "
                "fold-I-of-K and subject-NAME"
            )
        if selection.frame_list and (selection.protocol or "").lower() != "biwi-subset":
            raise ValueError("--frame-list goes with --protocol biwi-subset")
        return selection

    @property
    def named(self) -> Protocol | None:
        """The protocol that was asked for."""
        return find_protocol(self.protocol) if self.protocol else None

    def open(self, *groups: Source | Sequence[Source]) -> list[list[Dataset]]:
        """The datasets of each group of sources. The first group may not be empty."""
        opened = [open_datasets(sources, self.angles, self.frame_stride) for sources in groups]
        if not opened[0]:
            raise ValueError("no data given: pass --data NAME:PATH, or --data toy")
        datasets = [dataset for group in opened for dataset in group]
        if self.frame_stride > 1 and all(dataset.name != "panoptic" for dataset in datasets):
            raise ValueError("--frame-stride does not apply: it is for panoptic only")
        if (named := self.named) and not any(map(named.is_for, datasets)):
            if named.datasets:
                raise ValueError(
                    f"protocol {named.name} is for {' and '.join(named.datasets)} only"
                )
            subjects = sorted(set(datasets[0]["group"]))
            raise ValueError(
                f"{datasets[0].source}: has no subject {named.subject}; its {len(subjects)} are "
                + ", ".join(subjects[:_LISTED] + ["…"] * (len(subjects) > _LISTED))
            )
        return opened

    def split(self, dataset: Dataset, *, train: bool) -> Split:
        """One side of the protocol, or of the dataset's default if the protocol is not for it."""
        protocol = PROTOCOLS[DEFAULT_PROTOCOLS.get(dataset.name, "all")]
        if (named := self.named) and named.is_for(dataset):
            protocol = named
        choose = protocol.train if train else protocol.test
        if choose is None:
            raise ValueError(
                f"{dataset.source}: protocol {protocol.name} keeps it for testing; give it as "
                "--eval-data, or choose a --protocol with a training side, such as all"
            )
        if not train and not dataset.has_poses:
            raise ValueError(f"{dataset.source}: has no poses to score against")
        if self.frame_list and dataset.name == "biwi":
            dataset = _listed(dataset, readable(self.frame_list))
        samples = choose(dataset)
        samples = samples.select(3 * size_of(samples["box"]).max(-1) >= self.min_size)
        if not len(samples):
            limit = f" with --min-size {self.min_size:g}" if self.min_size else ""
            purpose = "train on" if train else "score"
            raise ValueError(
                f"{dataset.source}: protocol {protocol.name}{limit} leaves nothing to {purpose}"
            )
        return Split(samples, protocol)


def _listed(dataset: Dataset, path: Path) -> Dataset:
    table = read_pose_table(path, "x0, y0, x1, y1")
    boxes = boxes_in(table)
    table.refuse(~is_proper(boxes), "needs a box, x0, y0, x1, y1")
    rows = match_rows(
        dataset["file"].tolist(), dataset["box"], table.text("file"), boxes, table.where
    )
    if (rows < 0).all():
        raise ValueError(f"{path}: lists no frame of {dataset.source}")
    if absent := len(boxes) - int((rows >= 0).sum()):
        dataset = dataset.with_note(f"lacks {absent} of the {len(boxes)} listed frames")
    return dataset.with_column("in_benchmark", rows >= 0).with_column("published_box", boxes[rows])

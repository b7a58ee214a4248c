"""What the builders share: one split of ArrayRecords, and an index of its labels."""

import abc
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from hpe_jax.io.file_names import printable
from hpe_jax.io.pictures import read_picture
from hpe_jax.io.progress import progress_bar
from hpe_jax.io.tree import Archive, Tree, listed_once
from hpe_jax_datasets.parallel import Job, exact_labels, results_of
from hpe_jax_datasets.sample import Sample, features


class _Info(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look for each dataset that is not prepared yet in Google's own bucket."""


class HeadPoseBuilder(tfds.core.GeneratorBasedBuilder):
    """Reads a dataset from `source`, as its makers ship it, without TensorFlow or a download.

    There is one split, `samples`: protocols divide it. Beside TFDS's files lie `labels.bin` and
    `index.json`, which give the labels of every sample without touching a picture.
    """

    VERSION = tfds.core.Version("1.0.0")
    TERMS: ClassVar[str]
    """Whom to credit, and what the data may be used for."""
    HAS_HEADS: ClassVar[bool] = True
    HAS_HEAD_BOXES: ClassVar[bool] = False
    """Whether boxes are round the whole head, rather than the face."""
    STORES_PATCHES: ClassVar[bool] = False
    """Whether a sample holds only the part of its picture round the head."""
    IS_USERS_OWN: ClassVar[bool] = False
    """Whether its files are likely to be edited, so that each is looked at on every use."""
    ARCHIVES: ClassVar[tuple[Archive, ...]] = ()
    """The tar files in which the makers ship it."""

    def __init__(self, source: str | os.PathLike[str] = "", *, data_dir: str | Path) -> None:
        self.source = source
        self.notes: Counter[str] = Counter()
        """What was left out or assumed: sentences with `{}` for their count."""
        super().__init__(data_dir=data_dir, file_format="array_record")

    @abc.abstractmethod
    def samples(self) -> Iterator[Sample]:
        """Every sample, in an order that does not change."""

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.source, self.ARCHIVES)

    @classmethod
    def fingerprint(cls, source: str) -> str:
        """Changes whenever the source does."""
        return Tree(source).fingerprint()

    @classmethod
    def original(cls, source: str, file: str) -> np.ndarray:
        """The whole picture that a sample's `file` names."""
        tree = listed_once(Path(source), cls.ARCHIVES)
        if (name := tree.ending_in(file)) is None:
            raise FileNotFoundError(f"{source}: whole pictures are needed, and {file} is not in it")
        return read_picture(tree.read(name), tree.path(name))

    def prepare(self) -> None:
        """Write the records. TFDS moves them into place only once they are complete."""
        tfds.disable_progress_bar()
        # TFDS prints that it is downloading, which it is not.
        with exact_labels(), redirect_stdout(StringIO()):
            self.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )

    def in_parallel(
        self,
        work: Callable[[Job], Iterable[Sample | str]],
        jobs: Iterable[Job],
        processes: bool = False,
    ) -> Iterator[Sample]:
        """The samples of each job, in order. A sentence that work yields is counted in `notes`."""
        with progress_bar() as bar:
            tracked = bar.track(jobs, description=f"Preparing {self.source or self.name}")
            for result in results_of(work, tracked, processes):
                if isinstance(result, str):
                    self.notes[result] += 1
                else:
                    yield result

    def _info(self) -> tfds.core.DatasetInfo:
        return _Info(
            builder=self,
            description=type(self).__doc__,
            license=self.TERMS,
            features=features(),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"samples": self._generate_examples()}

    def _generate_splits(self, dl_manager: Any, download_config: Any) -> list[Any]:
        # TFDS's own writers hold a whole unshuffled split in memory. This one streams.
        template = self._get_filename_template("samples")
        path, count = template.sharded_filepath(shard_index=0, num_shards=1), 0

        def records() -> Iterator[tuple[int, bytes]]:
            nonlocal count
            for key, example in self._generate_examples():
                count = key + 1
                yield key, self.info.features.serialize_example(example)

        self._example_writer().write(path, records())
        return [tfds.core.SplitInfo("samples", [count], path.stat().length, template)]

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        folder = Path(self.data_path)
        files, groups = [], []
        with (folder / "labels.bin").open("wb") as labels:
            for key, sample in enumerate(self.samples()):
                row = sample.numeric_labels()
                labels.write(row.tobytes())
                files.append(sample.file)
                groups.append(sample.group)
                # The records take only UTF-8. The index has each name as it is on the disk.
                rest = {
                    "file": printable(sample.file),
                    "group": printable(sample.group),
                    "image": sample.image,
                }
                yield key, {name: row[name] for name in row.dtype.names or ()} | rest
        notes = [sentence.format(count) for sentence, count in self.notes.items()]
        if not files:
            raise ValueError("; ".join([f"{self.source}: no usable sample", *notes]))
        index = {"file": files, "group": groups, "notes": notes}
        (folder / "index.json").write_text(json.dumps(index))

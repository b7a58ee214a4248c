"""What the builders share: one split of ArrayRecords, and an index of its labels."""

import abc
import json
import logging
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import jax
import tensorflow_datasets as tfds

from hpe_jax.io.progress import progress_bar
from hpe_jax.io.tree import Tree
from hpe_jax_datasets.sample import Sample, features

Job = TypeVar("Job")

# TFDS warns about every dataset that is not prepared yet.
logging.getLogger("absl").addFilter(lambda record: "Variant folder" not in str(record.msg))


class HeadPoseBuilder(tfds.core.GeneratorBasedBuilder):
    """Reads a dataset from `source`, as its makers ship it, without TensorFlow or a download.

    There is one split, `samples`: protocols divide it. Beside TFDS's files lie `labels.bin` and
    `index.json`, which give the labels of every sample without touching a picture.
    """

    VERSION = tfds.core.Version("1.0.0")
    TERMS: ClassVar[str]
    """Whom to credit, and what the data may be used for."""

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
        return Tree(self.source)

    @classmethod
    def fingerprint(cls, source: str) -> str:
        """Changes whenever the source does."""
        return Tree(source).fingerprint()

    def prepare(self) -> None:
        """Write the records. TFDS moves them into place only once they are complete."""
        tfds.disable_progress_bar()
        # TFDS prints that it is downloading, which it is not.
        with _exact_labels(), redirect_stdout(StringIO()):
            self.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )

    def in_parallel(
        self, work: Callable[[Job], Iterable[Sample | str]], jobs: Iterable[Job]
    ) -> Iterator[Sample]:
        """The samples of each job, in order, made on every core with a few jobs held at a time.

        Work may also yield a sentence, which is counted in `notes`.
        """
        cores = os.cpu_count() or 1
        pending: deque[Future[list[Sample | str]]] = deque()

        def run(job: Job) -> list[Sample | str]:
            with _exact_labels():
                return list(work(job))

        def oldest() -> Iterator[Sample]:
            for result in pending.popleft().result():
                if isinstance(result, str):
                    self.notes[result] += 1
                else:
                    yield result

        with ThreadPoolExecutor(cores) as pool, progress_bar() as bar:
            for job in bar.track(jobs, description=f"Preparing {self.source or self.name}"):
                pending.append(pool.submit(run, job))
                if len(pending) > 2 * cores:
                    yield from oldest()
            while pending:
                yield from oldest()

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=type(self).__doc__,
            license=self.TERMS,
            features=features(),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"samples": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        folder = Path(self.data_path)
        files, groups = [], []
        with (folder / "labels.bin").open("wb") as labels:
            for key, sample in enumerate(self.samples()):
                row = sample.numeric_labels()
                labels.write(row.tobytes())
                files.append(sample.file)
                groups.append(sample.group)
                rest = {"file": sample.file, "group": sample.group, "image": sample.image}
                yield key, {name: row[name] for name in row.dtype.names or ()} | rest
        notes = [sentence.format(count) for sentence, count in self.notes.items()]
        if not files:
            raise ValueError("; ".join([f"{self.source}: no usable sample", *notes]))
        index = {"file": files, "group": groups, "notes": notes}
        (folder / "index.json").write_text(json.dumps(index))


@contextmanager
def _exact_labels() -> Iterator[None]:
    """Float64 on the CPU, so that labels round to the same float32 on any machine."""
    with jax.enable_x64(True), jax.default_device("cpu"):
        yield

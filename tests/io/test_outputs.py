import gzip
import os
import resource
import signal
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from hpe_jax.io.atomic import check_outputs, write_atomically
from hpe_jax.io.pose_rows import RowWriter
from hpe_jax.io.signals import Terminated, stop_on_signals, uninterrupted
from hpe_jax.io.video import timed_frames
from hpe_jax.io.video_writer import VideoWriter


@contextmanager
def full_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with pytest.raises(OSError, match="cannot be written"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_gzip_and_standard_output(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for name in ("-", "a.csv.gz", "a.jsonl.GZ"):
        with closing(RowWriter(Path(name), ["a", "b"])) as writer:
            writer.write([(1, 2)])
            writer.write([(3,)])
    assert capfd.readouterr().out == "a,b\n1,2\n3,\n" and not Path("-").exists()
    assert gzip.decompress(Path("a.csv.gz").read_bytes()) == b"a,b\n1,2\n3,\n"
    assert gzip.decompress(Path("a.jsonl.GZ").read_bytes()).endswith(b'{"a": 3, "b": null}\n')


def test_any_other_output_is_compressed_or_piped_or_refused(tmp_path):
    write_atomically(tmp_path / "a.onnx.gz", b"graph")
    assert gzip.decompress((tmp_path / "a.onnx.gz").read_bytes()) == b"graph"
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, b"graph")
        assert reader.read() == b"graph"
    with pytest.raises(ValueError, match="only a table can go to standard output"):
        check_outputs([Path("-")])


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_full_disk_leaves_whole_rows(tmp_path, name):
    with full_at(50_001), closing(RowWriter(tmp_path / name, ["a", "b"])) as writer:
        for start in range(10**6, 2 * 10**6, 100):
            writer.write((n, n) for n in range(start, start + 100))
    with (gzip.open if name.endswith("gz") else open)(tmp_path / name, "rt") as file:
        _, *lines = file
    assert len(lines) > 3000 and lines == [f"{n},{n}\n" for n in range(10**6, 10**6 + len(lines))]


def test_a_full_disk_leaves_a_video_that_plays(tmp_path):
    def write(path):
        with closing(VideoWriter(path)) as writer:
            for n, image in enumerate(np.random.default_rng(0).integers(0, 256, (60, 32, 32, 3))):
                writer.write(n / 10, image.astype(np.uint8))

    write(path := tmp_path / "a.mp4")
    size = path.stat().st_size
    for room, least in ((size // 2, 10), (size - 100, 50)):
        with full_at(room):
            write(path)
        times = [time for time, _ in timed_frames(path)]
        assert len(times) >= least and times[:3] == [0, 0.1, 0.2]


def test_a_video_plays_before_it_is_closed(tmp_path):
    with closing(VideoWriter(path := tmp_path / "a.mp4")) as writer:
        for n in range(100):
            writer.write(n / 10, np.full((32, 32, 3), n, np.uint8))
        assert len([*timed_frames(path)]) >= 10


def test_a_signal_waits_for_a_write_to_end():
    done = []
    with pytest.raises(Terminated), stop_on_signals(), uninterrupted():
        os.kill(os.getpid(), signal.SIGTERM)
        done.append(True)
    assert done and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL

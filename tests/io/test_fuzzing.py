"""Our parsers answer a damaged file with a result, or with an error that names it.

They run under a cap on memory and processor time. Set HPE_FUZZ_ROUNDS for a longer run.
"""

import io
import json
import os
import random
import resource
import signal
import warnings
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from hpe_jax.inference.files.given_boxes import given_boxes
from hpe_jax.io.box_tables import boxes_in
from hpe_jax.io.cells import parse_number
from hpe_jax.io.landmark_files import read_landmarks
from hpe_jax.io.pictures import read_pages
from hpe_jax.io.pose_tables import landmarks_in, pose_numbers, read_pose_table
from hpe_jax.io.video import timed_frames
from hpe_jax.io.video_ends import ends_early

ROUNDS = int(os.environ.get("HPE_FUZZ_ROUNDS", 60))
PIECES = [*(bytes([b]) for b in b",;\t \"'\n\r#.-e09[]{}\0\xff"), b"nan", b"inf", b"1e400", b"null"]
POINTS = np.random.default_rng(0).uniform(0, 99, (2, 6, 3)).round(1)


def saved(save, *arguments, **options):
    save(content := io.BytesIO(), *arguments, **options)
    return content.getvalue()


def pages(kind):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    return saved(first.save, kind, save_all=True, append_images=[second])


def video(file, kind):
    with av.open(file, "w", kind) as container:
        stream = container.add_stream("libx264", 25, width=16, height=16)
        for image in np.random.default_rng(0).integers(0, 256, (4, 16, 16, 3), np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())


def frames(path):
    assert (np.diff([time for time, _ in timed_frames(path)]) > 0).all()


def poses(path):
    table = read_pose_table(path)
    return pose_numbers(table), boxes_in(table), landmarks_in(table)


def landmarks(path):
    faces = read_landmarks(path, [6])
    assert faces.points.ndim == 3
    assert all(len(column) == len(faces.points) for column in faces[1:] if column is not None)


def table(header, rows):
    return saved(np.savetxt, rows, "%g", ",", header=header, comments="")


WIDE = ",".join(f"{axis}{point}" for point in range(6) for axis in "xyz")
LONG = [(f, p, *POINTS[f, p]) for f in range(2) for p in range(6)]
SAMPLES = {
    "angles.csv": (poses, b"file;yaw;pitch;roll;x;y;w;h\n;deg;deg;deg\na;9,5;2;3;4;5;6;7\nb;;;\n"),
    "coco.csv": (poses, b'file,qw,qx,qy,qz,bbox\na,1,0,0,0,"[40, 5, 6, 7]"\n# b,1,0,0,0,\n'),
    "boxes.csv": (
        lambda path: given_boxes(path, [path.with_name("a")]),
        b"file,frame,track,cx,cy,w,h\na,0,1,.5,.5,.2,.2\nx/b,1,,.5,.5,.1,.1\n",
    ),
    "wide.csv": (landmarks, table(f"frame,success,{WIDE}", [(1, 1, *f.flat) for f in POINTS])),
    "long.csv": (landmarks, table("frame,point,x,y,z", LONG)),
    "bare.csv": (landmarks, table("", POINTS.reshape(2, -1))),
    "a.json": (landmarks, json.dumps({"landmarks": POINTS.tolist(), "times": [0, 1]}).encode()),
    "a.npy": (landmarks, saved(np.save, POINTS)),
    "a.npz": (landmarks, saved(np.savez_compressed, landmarks=POINTS, files=["a", "b"])),
    **{f"a.{k}": (lambda path: [*read_pages(path)], pages(k)) for k in ("tiff", "png", "webp")},
    **{f"a.{k}": (frames, saved(video, k)) for k in ("mp4", "matroska", "avi", "mpegts")},
    "a.bin": (
        lambda path: [ends_early(path, k) for k in ("matroska", "ogg", "mpeg", "asf", "avi")],
        b"\x18\x53\x80\x67\x81OggS\0\4" + bytes(20) + b"\1\2\0\0\1\xba\0\0\1\xe0\0\2ab",
    ),
}


def damaged(content, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 3, 20, len(content)])
        piece = rng.choice([b"", rng.choice(PIECES), rng.randbytes(1), content[start:end] * 2])
        content = content[:start] + piece + content[end:]
    return content


@pytest.fixture
def caps():
    """Two more gigabytes where Linux counts them, and a failure when the timer runs out."""
    limit = resource.getrlimit(resource.RLIMIT_DATA)
    if (use := Path("/proc/self/statm")).exists():
        held = int(use.read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (held + 2**31, limit[1]))
    handler = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("the parser does not end"))
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, handler)
    resource.setrlimit(resource.RLIMIT_DATA, limit)


@pytest.mark.usefixtures("caps")
@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(tmp_path, name):
    (read, content), path, rng = SAMPLES[name], tmp_path / name, random.Random(name)
    path.write_bytes(content)
    read(path)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(content, rng))
        signal.setitimer(signal.ITIMER_VIRTUAL, 20)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            try:
                read(path)
            except ValueError as error:
                assert str(error).startswith(str(path)), path.read_bytes()


def test_no_digit_of_a_number_is_lost_or_joined_to_another_number():
    rng = random.Random(0)
    for _ in range(50 * ROUNDS):
        cell = "".join(rng.choices("1234 ,.'°_:/", k=rng.randint(1, 4)))
        if (number := parse_number(cell)) is not None and cell.strip():
            assert number == float(cell.strip().removeprefix("'").rstrip("° ").replace(",", "."))

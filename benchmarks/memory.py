"""Peak memory of preparing, training and tracking, on some data and on many times as much.

    python benchmarks/memory.py PATH/300W_LP
    python benchmarks/memory.py video

The larger dataset is made of links to the AFW subset's files, in a temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

_TRAIN = "-m hpe_jax train gads-hybrid --batch-size 64 --image-size 36 --validate-every 100"


def repeat(source: Path, target: Path, times: int) -> None:
    for folder in ("AFW", "landmarks/AFW"):
        (target / folder).mkdir(parents=True)
        for file in (source / folder).glob("AFW_*"):
            for copy in range(times):
                (target / folder / file.name.replace("AFW_", f"AFW_{copy + 10}")).symlink_to(file)


def measure(what: str, arguments: list[str], cache: Path) -> None:
    start, env = time.monotonic(), os.environ | {"HPE_CACHE": str(cache)}
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *arguments], env=env, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{what} failed")
    seconds = time.monotonic() - start
    cores = (usage.ru_utime + usage.ru_stime) / seconds
    print(
        f"{what}: {usage.ru_maxrss / 1024:,.0f} MiB, {seconds:.0f} s, {cores:.1f} cores", flush=True
    )


def on_video() -> None:
    """A head that comes and goes, at a frame a second."""
    from hpe_jax.io.pictures import as_picture
    from hpe_jax.io.video_writer import VideoWriter

    picture = as_picture(Path(__file__).parents[1] / "docs/sample.jpg")[:, :360]
    for minutes in (3, 60):
        with tempfile.TemporaryDirectory() as name:
            with closing(VideoWriter(video := Path(name, "clip.mp4"))) as writer:
                for second in range(60 * minutes):
                    writer.write(second, picture * (second % 10 < 7))
            command = ["-m", "hpe_jax", "predict", str(video), "--out", f"{name}/poses.csv"]
            measure(f"{minutes} minutes of video", command, Path(name))


def main(source: str) -> None:
    if source == "video":
        return on_video()
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            repeat(Path(source).resolve(), folder / "data", times)
            data = f"300w_lp:{folder / 'data'}"
            prepare = f"from hpe_jax.data.sources import open_dataset; open_dataset({data!r})"
            measure(f"{times}× the data, preparing", ["-c", prepare], folder)
            train = [
                *_TRAIN.split(),
                "--data",
                data,
                "--out",
                f"{name}/run",
                "--steps",
                str(100 * times),
            ]
            measure(f"{times}× the data and the steps, training", train, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

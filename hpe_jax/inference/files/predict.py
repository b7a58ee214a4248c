"""From pictures, videos and landmark files to rows, drawings and a plot."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro
from rich.progress import Progress

from hpe_jax.geometry.camera import Lens
from hpe_jax.inference.drawing.overlay import Style, with_heads
from hpe_jax.inference.drawing.plots import AnglePlot
from hpe_jax.inference.estimator import Estimator, load
from hpe_jax.inference.files.inputs import (
    Input,
    drawing_paths,
    expand,
    given_boxes,
    is_moving,
    label_of,
)
from hpe_jax.inference.files.landmark_poses import pose_rows
from hpe_jax.inference.posing.detection import DETECT_SIZE
from hpe_jax.inference.results import Head
from hpe_jax.io.ahead import work_ahead
from hpe_jax.io.atomic import check_outputs, write_atomically
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax.io.pose_rows import COLUMNS, POSITION, Row, RowWriter
from hpe_jax.io.progress import note, progress_bar
from hpe_jax.weights.folder import DEFAULT_DETECTOR, DEFAULT_MODEL

_THREADS = 3


@dataclass(frozen=True)
class Options:
    """What is computed, and what is written beside the rows."""

    model: str | None = None
    """A bundled name or a run folder; by default compact360, or for landmarks a bundled GADS."""
    boxes: Path | None = None
    """A table of file, x0, y0, x1, y1 for the pictures, in place of the detector."""
    detector: str = DEFAULT_DETECTOR
    """A run of the recipe head-detector."""
    detect_size: int = DETECT_SIZE
    """The long side at which pictures are searched. Heads from 12 px there are found."""
    fov: float | None = None
    """The horizontal field of view in degrees, for poses in the camera's frame, and positions."""
    intrinsics: Annotated[
        tuple[float, float, float, float] | None, tyro.conf.arg(metavar="FX FY CX CY")
    ] = None
    """The same from a calibration, in pixels."""
    smooth: bool = True
    """Leave the poses in a video as each frame gives them."""
    draw: Path | None = None
    """A folder for copies of the pictures and videos with their poses drawn."""
    style: Style = "axes"
    """How a pose is drawn."""
    plot: Path | None = None
    """A .png, .pdf or .svg file for each track's angles over time."""
    image_size: Annotated[tuple[int, int] | None, tyro.conf.arg(metavar="WIDTH HEIGHT")] = None
    """For landmarks that were divided by the picture's size, as MediaPipe's are: that size."""

    @property
    def lens(self) -> dict[str, Any]:
        return {"fov": self.fov, "intrinsics": self.intrinsics}


def predict_files(names: Sequence[str], out: Path, options: Options) -> int:
    """Write every input's rows, and return how many inputs could not be read."""
    sources = expand(names, options.draw)
    moving = list(filter(is_moving, sources))
    pictures = [s for s in sources if isinstance(s, Path) and is_picture(s)]
    drawn = drawing_paths([*pictures, *moving], options.draw) if options.draw else {}
    _check(sources, moving, [out, *drawn.values()], options)
    has_lens = options.fov is not None or options.intrinsics is not None
    writer = RowWriter(out, COLUMNS + POSITION * has_lens)
    seen = {*pictures, *moving}
    of_landmarks = pose_rows(
        [s for s in sources if isinstance(s, Path) and s not in seen],
        options.model,
        options.image_size,
    )
    boxes: Sequence[np.ndarray | None] = [None] * len(pictures)
    if options.boxes and pictures:
        boxes = given_boxes(options.boxes, pictures)
    if seen:
        estimator = load(
            options.model or DEFAULT_MODEL,
            detector=options.detector,
            detect_size=options.detect_size,
        )
        # A model that cannot do the work is refused before anything is written.
        if estimator.relocates or not options.boxes:
            _ = estimator.locator, options.boxes or estimator.detector

    plot, failed = AnglePlot(), 0
    # While one picture is in the network, others are decoded and cropped.
    jobs = (
        partial(_heads_in, estimator, *pair, options) for pair in zip(pictures, boxes, strict=True)
    )
    results = work_ahead(jobs, _THREADS)

    def rows_of(source: Input, bar: Progress) -> Generator[list[Row]]:
        if isinstance(source, Path) and source in of_landmarks:
            yield of_landmarks[source]
        elif is_moving(source):
            yield from _video_rows(estimator, source, drawn.get(source), plot, options, bar)
        else:
            yield from _picture_rows(source, next(results).result(), drawn.get(source), options)

    try:
        with closing(writer), closing(results), progress_bar() as bar:
            for source in bar.track(sources, description="Predicting"):
                try:
                    with closing(rows_of(source, bar)) as batches:
                        for rows in batches:
                            writer.write(rows)
                except ValueError as error:
                    note(f"error: {error}")
                    failed += 1
    finally:
        # A camera ends with Ctrl-C, and its plot is wanted then too.
        if options.plot and plot.frames:
            plot.save(options.plot)
    return failed


def _check(
    sources: Sequence[Input], moving: Sequence[Input], outputs: list[Path], options: Options
) -> None:
    Lens(options.fov, options.intrinsics)
    if options.boxes and moving:
        raise ValueError(
            f"{label_of(moving[0])}: --boxes is for pictures; in a video, heads are tracked"
        )
    if options.plot and not (moving and options.plot.suffix.lower() in (".png", ".pdf", ".svg")):
        raise ValueError("--plot takes a .png, .pdf or .svg file, and needs a video or a camera")
    if is_picture(outputs[0]) or is_moving(outputs[0]):
        raise ValueError(f"{outputs[0]}: --out is the table; --draw DIR writes pictures and videos")
    inputs = [source for source in (*sources, options.boxes) if isinstance(source, Path)]
    check_outputs(outputs + ([options.plot] if options.plot else []), inputs)


def _heads_in(
    estimator: Estimator, path: Path, boxes: np.ndarray | None, options: Options
) -> list[Head]:
    try:
        return estimator(path, boxes, **options.lens)
    except (ValueError, OSError) as error:
        raise ValueError(error if str(path) in str(error) else f"{path}: {error}") from None


def _picture_rows(
    source: Input, heads: list[Head], drawn: Path | None, options: Options
) -> Generator[list[Row]]:
    yield _rows((str(source), None, None), heads)
    if drawn:
        write_atomically(
            drawn,
            encode_picture(with_heads(as_picture(source), heads, options.style), drawn.suffix),
        )


def _video_rows(
    estimator: Estimator,
    source: Input,
    drawn: Path | None,
    plot: AnglePlot,
    options: Options,
    bar: Progress,
) -> Generator[list[Row]]:
    from hpe_jax.io.video import VideoWriter, count_frames

    label, video = label_of(source), None
    task = bar.add_task(label, total=None if isinstance(source, int) else count_frames(source))
    with ExitStack() as held:
        held.callback(bar.remove_task, task)
        for frame in estimator.track(source, smooth=options.smooth, **options.lens):
            if options.plot:
                plot.add(label, frame)
            yield _rows((label, frame.number, Decimal(f"{frame.time:.4f}")), frame.heads)
            if drawn:
                video = video or held.enter_context(closing(VideoWriter(drawn)))
                video.write(frame.time, with_heads(frame.image, frame.heads, options.style))
            bar.advance(task)


def _rows(start: Row, heads: Sequence[Head]) -> list[Row]:
    return [
        [
            *(*start, head.track, *head.box, head.score, head.yaw, head.pitch, head.roll),
            *(*head.quaternion.tolist(), head.error_deg),
            *(() if head.position is None else head.position.tolist()),
        ]
        for head in heads
    ] or [start]

"""From pictures, videos and landmark files to rows, drawings and a plot."""

import math
from collections.abc import Generator, Mapping, Sequence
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
from hpe_jax.inference.files.drawn_paths import SIGNATURE, drawn_paths, page_path
from hpe_jax.inference.files.given_boxes import Boxes, ByFrame, given_boxes
from hpe_jax.inference.files.inputs import Input, Kind, expand, label_of
from hpe_jax.inference.files.landmark_poses import pose_rows
from hpe_jax.inference.files.video_frames import video_frames
from hpe_jax.inference.results import Frame, Head
from hpe_jax.io.ahead import work_ahead
from hpe_jax.io.atomic import check_ours, check_outputs, write_atomically
from hpe_jax.io.box_tables import in_pixels
from hpe_jax.io.file_names import printable
from hpe_jax.io.kinds import is_named_like_video, is_picture
from hpe_jax.io.pictures import count_pages, encode_signed, read_pages
from hpe_jax.io.pose_rows import COLUMNS, POSITION, STANDARD_OUTPUT, Row, RowWriter
from hpe_jax.io.progress import note, progress_bar
from hpe_jax.io.span import Span
from hpe_jax.weights.folder import DEFAULT_DETECTOR, DEFAULT_MODEL

_THREADS = 3
_PLOTS = (".png", ".pdf", ".svg")


@dataclass(frozen=True)
class Options:
    """What is computed, and what is written beside the rows."""

    model: str | None = None
    """A bundled name or a run folder; by default compact360, or for landmarks a bundled GADS."""
    boxes: Path | None = None
    """A table of file, x0, y0, x1, y1, with frame for videos, in place of the detector."""
    start: float = 0.0
    """The second of each video at which to start."""
    end: float = math.inf
    """The second before which to end."""
    stride: int = 1
    """Take every so many frames."""
    detector: str = DEFAULT_DETECTOR
    """A run of the recipe head-detector."""
    detect_size: int | None = None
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
    check_axes: bool = True
    """Take landmarks as they are, even if they look mirrored, upside down or squeezed."""

    @property
    def span(self) -> Span:
        return Span(self.start, self.end, self.stride)

    @property
    def has_lens(self) -> bool:
        return self.fov is not None or self.intrinsics is not None

    @property
    def lens(self) -> dict[str, Any]:
        return {"fov": self.fov, "intrinsics": self.intrinsics}


def predict_files(names: Sequence[str], out: Path, options: Options) -> int:
    """Write every input's rows, and return how many inputs could not be read."""
    inputs = expand(names, options.draw)
    drawn = drawn_paths(inputs, options.draw) if options.draw else {}
    _check_flags(set(inputs.values()), options)
    _check_outputs(inputs, out, [*drawn.values()], options)
    writer = RowWriter(out, COLUMNS + POSITION * options.has_lens)
    of_landmarks = {
        source: pose_rows(Path(str(source)), options.model, options.image_size, options.check_axes)
        for source, kind in inputs.items()
        if kind == "landmarks"
    }
    seen = [source for source in inputs if source not in of_landmarks]
    boxes = given_boxes(options.boxes, seen) if options.boxes else {}
    for source, given in boxes.items():
        if inputs[source] == "video" and None in given:
            raise ValueError(f"{options.boxes}: each box for {label_of(source)} needs its frame")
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
        partial(_heads_in, estimator, Path(str(source)), boxes.get(source), options)
        for source in seen
        if inputs[source] == "picture"
    )
    results = work_ahead(jobs, _THREADS)

    def rows_of(source: Input, bar: Progress) -> Generator[list[Row]]:
        if source in of_landmarks:
            yield from of_landmarks[source]
        elif inputs[source] == "video":
            frames = video_frames(
                estimator, source, boxes.get(source), options.span, options.smooth, options.lens
            )
            yield from _video_rows(source, frames, drawn.get(source), plot, options, bar)
        else:
            yield from _picture_rows(
                Path(str(source)), next(results).result(), drawn.get(source), options
            )

    try:
        with closing(writer), closing(results), progress_bar() as bar:
            for source in bar.track(inputs, description="Predicting"):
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


def _check_flags(kinds: set[Kind], options: Options) -> None:
    """A flag that would have no effect is a mistake."""
    Lens(options.fov, options.intrinsics)
    if options.plot and not ("video" in kinds and options.plot.suffix.lower() in _PLOTS):
        raise ValueError("--plot takes a .png, .pdf or .svg file, and needs a video or a camera")
    if options.span != Span() and ("video" not in kinds or "landmarks" in kinds):
        raise ValueError("--start, --end and --stride are for videos")
    if options.has_lens and "landmarks" in kinds:
        raise ValueError("--fov and --intrinsics are not used for landmark files; leave them out")
    if (options.boxes or options.draw) and kinds == {"landmarks"}:
        raise ValueError("--boxes and --draw are for pictures and videos")
    if options.image_size and "landmarks" not in kinds:
        raise ValueError("--image-size is for landmark files")


def _check_outputs(
    inputs: Mapping[Input, Kind], out: Path, drawn: list[Path], options: Options
) -> None:
    if is_picture(out) or is_named_like_video(out):
        raise ValueError(f"{out}: --out is the table; --draw DIR writes pictures and videos")
    named = [path for path in (out, options.plot) if path and path != STANDARD_OUTPUT]
    check_outputs(named + drawn, [s for s in (*inputs, options.boxes) if isinstance(s, Path)])
    for path in drawn:
        check_ours(path, SIGNATURE)


def _heads_in(
    estimator: Estimator, path: Path, boxes: ByFrame | None, options: Options
) -> list[list[Head]]:
    """The heads on each page."""
    try:
        count = count_pages(path)
        if boxes is None:
            pages = read_pages(path) if count > 1 else [path]
            return [estimator(page, **options.lens) for page in pages]
        if count == 1:
            # The frames of a video that was saved as pictures may still have their numbers.
            boxes = {0: Boxes(np.vstack([b.corners for b in (Boxes(), *boxes.values())]))}
        elif None in boxes:
            raise ValueError(f"has {count} pages, so each of its boxes needs a frame")
        return [
            estimator(image, in_pixels(boxes.get(page, Boxes()).corners, image), **options.lens)
            for page, image in enumerate(read_pages(path))
        ]
    except (ValueError, OSError) as error:
        raise ValueError(error if str(path) in str(error) else f"{path}: {error}") from None


def _picture_rows(
    path: Path, pages: list[list[Head]], drawn: Path | None, options: Options
) -> Generator[list[Row]]:
    numbers: Sequence[int | None] = range(len(pages)) if len(pages) > 1 else [None]
    for number, heads in zip(numbers, pages, strict=True):
        yield _rows((str(path), number, None), heads)
    if drawn:
        for number, heads, image in zip(numbers, pages, read_pages(path), strict=True):
            check_ours(copy := page_path(drawn, number), SIGNATURE)
            image = with_heads(image, heads, options.style)
            write_atomically(copy, encode_signed(image, copy.suffix, SIGNATURE))


def _video_rows(
    source: Input,
    frames: Generator[Frame],
    drawn: Path | None,
    plot: AnglePlot,
    options: Options,
    bar: Progress,
) -> Generator[list[Row]]:
    from hpe_jax.io.video import count_frames
    from hpe_jax.io.video_writer import VideoWriter

    label, video = label_of(source), None
    is_file = isinstance(source, Path) and source.is_file()
    task = bar.add_task(printable(label), total=count_frames(Path(label)) if is_file else None)
    with ExitStack() as held:
        held.callback(bar.remove_task, task)
        for frame in held.enter_context(closing(frames)):
            if options.plot:
                plot.add(printable(label), frame)
            yield _rows((label, frame.number, Decimal(f"{frame.time:.4f}")), frame.heads)
            if drawn:
                video = video or held.enter_context(closing(VideoWriter(drawn, SIGNATURE)))
                video.write(frame.time, with_heads(frame.image, frame.heads, options.style))
            bar.update(task, completed=frame.number + 1)


def _rows(start: Row, heads: Sequence[Head]) -> list[Row]:
    return [
        [
            *(*start, head.track, *head.box, head.score, head.yaw, head.pitch, head.roll),
            *(*head.quaternion.tolist(), head.error_deg),
            *(() if head.position is None else head.position.tolist()),
        ]
        for head in heads
    ] or [start]

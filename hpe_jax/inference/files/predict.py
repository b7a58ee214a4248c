"""From pictures, videos and landmark files to rows, summaries, drawings and plots."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.progress import Progress

from hpe_jax.inference.drawing.overlay import with_heads
from hpe_jax.inference.drawing.plots import AnglePlot
from hpe_jax.inference.estimator import Estimator
from hpe_jax.inference.files.drawn_paths import COPIES, PLOTS, SIGNATURE, drawn_paths, page_path
from hpe_jax.inference.files.given_boxes import Boxes, ByFrame, given_boxes
from hpe_jax.inference.files.inputs import Input, Kind, expand, is_file, label_of
from hpe_jax.inference.files.landmark_poses import pose_rows
from hpe_jax.inference.files.options import Options, check_flags
from hpe_jax.inference.files.video_frames import video_frames
from hpe_jax.inference.results import Frame, Head
from hpe_jax.inference.tables.motion import MotionRows
from hpe_jax.inference.tables.rows import head_rows
from hpe_jax.inference.tables.steps import Sample
from hpe_jax.inference.tables.summary import SUMMARY, Summary
from hpe_jax.io.ahead import PICTURE_THREADS, work_ahead
from hpe_jax.io.atomic import check_ours, check_outputs, write_atomically
from hpe_jax.io.box_tables import in_pixels
from hpe_jax.io.file_names import printable
from hpe_jax.io.kinds import is_named_like_video, is_picture
from hpe_jax.io.pictures import count_pages, encode_signed, read_pages
from hpe_jax.io.pose_rows import COLUMNS, LANDMARKS, POSITION, STANDARD_OUTPUT, Row, RowWriter
from hpe_jax.io.progress import note, progress_bar
from hpe_jax.io.signals import uninterrupted
from hpe_jax.weights.names import DEFAULT_MODEL
from hpe_jax.weights.opening import open_model

if TYPE_CHECKING:
    from flax import nnx


def predict_files(
    names: Sequence[str], out: Path, options: Options, network: "nnx.Module | None" = None
) -> int:
    """Write every input's rows, and return how many inputs could not be read."""
    inputs = expand(names, [folder for folder in (options.draw, options.plot_folder) if folder])
    drawn = drawn_paths(inputs, options.draw, COPIES) if options.draw else {}
    plots = drawn_paths(inputs, options.plot_folder, PLOTS) if options.plot_folder else {}
    check_flags(set(inputs.values()), options)
    _check_outputs(inputs, out, [*drawn.values(), *plots.values()], options)
    first = COLUMNS + POSITION * options.has_lens
    writer = RowWriter(out, first + options.motion.columns + LANDMARKS * options.landmarks)
    summaries = RowWriter(options.summary, SUMMARY) if options.summary else None
    model = open_model(options.model, network) if options.model else None
    of_landmarks = {
        source: pose_rows(Path(str(source)), model, options)
        for source, kind in inputs.items()
        if kind == "landmarks"
    }
    seen = [source for source in inputs if source not in of_landmarks]
    boxes = given_boxes(options.boxes, seen) if options.boxes else {}
    for source, given in boxes.items():
        if inputs[source] == "video" and None in given:
            raise ValueError(f"{options.boxes}: each box for {label_of(source)} needs its frame")
    if seen:
        estimator = Estimator(
            model or open_model(DEFAULT_MODEL),
            options.detector,
            options.detect_size,
            options.verifier,
        )
        # A model that cannot do the work is refused before anything is written.
        if estimator.relocates or not options.boxes:
            _ = estimator.locator, options.boxes or estimator.detector
        elif options.landmarks:
            raise ValueError(f"--landmarks: with --boxes, {options.model} gives none")

    joint_plot, failed = AnglePlot(), 0
    jobs = (
        partial(_heads_in, estimator, Path(str(source)), boxes.get(source), options)
        for source in seen
        if inputs[source] == "picture"
    )
    results = work_ahead(jobs, PICTURE_THREADS)

    def rows_of(source: Input, bar: Progress) -> Generator[list[Row]]:
        if source in of_landmarks:
            yield from of_landmarks[source]
        elif inputs[source] == "video":
            frames = video_frames(
                estimator, source, boxes.get(source), options.span, options.smooth, options.lens
            )
            yield from _video_rows(source, frames, drawn.get(source), options, bar)
        else:
            yield from _picture_rows(
                Path(str(source)), next(results).result(), drawn.get(source), options
            )

    def write(source: Input, bar: Progress) -> None:
        motion, summary = MotionRows(options.motion, len(first)), Summary()
        plot = AnglePlot() if source in plots else joint_plot
        # However an input ends, as a camera does with Ctrl-C, what was seen of it is written.
        with ExitStack() as end:
            if source in plots:
                end.callback(plot.save, plots[source], SIGNATURE)
            if summaries:
                end.callback(lambda: _write_any(summaries, summary.rows()))
            end.callback(lambda: _write_any(writer, motion.finish()))
            for rows in end.enter_context(closing(rows_of(source, bar))):
                with uninterrupted():
                    _write_any(writer, motion.add(rows))
                    if summaries:
                        summary.add(map(Sample.of, rows))
                    if options.plot and inputs[source] == "video":
                        plot.add(map(Sample.of, rows))
        if summaries:
            # A run that saw no track replaces an earlier summary too.
            summaries.write([])

    with ExitStack() as end:
        if options.plot_file:
            end.callback(joint_plot.save, options.plot_file, SIGNATURE)
        if summaries:
            end.callback(summaries.close)
        end.callback(writer.close)
        end.callback(results.close)
        bar = end.enter_context(progress_bar())
        for source in bar.track(inputs, description="Predicting"):
            try:
                write(source, bar)
            except ValueError as error:
                note(f"error: {error}")
                failed += 1
    return failed


def _write_any(writer: RowWriter, rows: list[Row]) -> None:
    """Writing no rows would replace an earlier table with a header."""
    if rows:
        writer.write(rows)


def _check_outputs(
    inputs: Mapping[Input, Kind], out: Path, drawn: list[Path], options: Options
) -> None:
    for flag, table in (("--out", out), ("--summary", options.summary)):
        if table and (is_picture(table) or is_named_like_video(table)):
            raise ValueError(f"{table}: {flag} is a table; --draw DIR writes pictures and videos")
    if out == options.summary:
        raise ValueError(f"{out}: two outputs would be written there")
    named = [p for p in (out, options.summary, options.plot_file) if p and p != STANDARD_OUTPUT]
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
        yield head_rows((str(path), number, None), heads, options.has_lens, options.landmarks)
    if drawn:
        for number, heads, image in zip(numbers, pages, read_pages(path), strict=True):
            check_ours(copy := page_path(drawn, number), SIGNATURE)
            image = with_heads(image, heads, options.style)
            write_atomically(copy, encode_signed(image, copy.suffix, SIGNATURE))


def _video_rows(
    source: Input,
    frames: Generator[Frame],
    drawn: Path | None,
    options: Options,
    bar: Progress,
) -> Generator[list[Row]]:
    from hpe_jax.io.video import count_frames
    from hpe_jax.io.video_writer import VideoWriter

    label, video = label_of(source), None
    total = count_frames(Path(label)) if is_file(source) else None
    task = bar.add_task(printable(label), total=total)
    with ExitStack() as held:
        held.callback(bar.remove_task, task)
        for frame in held.enter_context(closing(frames)):
            start = label, frame.number, Decimal(f"{frame.time:.4f}")
            yield head_rows(start, frame.heads, options.has_lens, options.landmarks)
            if drawn:
                video = video or held.enter_context(closing(VideoWriter(drawn, SIGNATURE)))
                video.write(frame.time, with_heads(frame.image, frame.heads, options.style))
            bar.update(task, completed=frame.number + 1)

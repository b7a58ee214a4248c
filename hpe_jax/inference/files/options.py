"""The flags of `hpe predict`, and the inputs that each applies to."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from hpe_jax.geometry.camera import Lens
from hpe_jax.inference.drawing.overlay import Style
from hpe_jax.inference.files.inputs import Kind
from hpe_jax.inference.tables.motion import Motion
from hpe_jax.io.atomic import check_not_standard_output
from hpe_jax.io.span import Span
from hpe_jax.weights.names import DEFAULT_DETECTOR, DEFAULT_VERIFIER

_PLOTS = (".png", ".pdf", ".svg")


@dataclass(frozen=True)
class Options:
    """What is computed, and what is written beside the rows."""

    model: str | None = None
    """A bundled name, a run folder or an .onnx file; by default compact360, or a bundled GADS."""
    boxes: Path | None = None
    """A table of file, x0, y0, x1, y1, with frame for videos, in place of the detector."""
    start: float = 0.0
    """The second of each video at which to start."""
    end: float = math.inf
    """The second before which to end."""
    stride: int = 1
    """Take every so many frames."""
    detector: str = DEFAULT_DETECTOR
    """A run of the recipe head-detector, or its .onnx file."""
    verifier: str = DEFAULT_VERIFIER
    """What checks its finds: a run of the recipe head-verifier, its .onnx file, or none."""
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
    velocity: bool = False
    """Add each track's angular velocity, in degrees a second."""
    neutral: Annotated[
        tuple[float, float, float] | None, tyro.conf.arg(metavar="YAW PITCH ROLL")
    ] = None
    """Add the pose relative to this one."""
    neutral_seconds: float | None = None
    """Add the pose relative to each track's mean over its first so many seconds."""
    landmarks: bool = False
    """Add the 68 3D landmarks, in pixels."""
    summary: Path | None = None
    """A table with a row for each track: time seen, and each angle's mean, range and speed."""
    draw: Path | None = None
    """A folder for copies of the pictures and videos with their poses drawn."""
    style: Style = "axes"
    """How a pose is drawn."""
    plot: Path | None = None
    """Each track's angles over time: a .png, .pdf or .svg file, or a folder for one a video."""
    image_size: Annotated[tuple[int, int] | None, tyro.conf.arg(metavar="WIDTH HEIGHT")] = None
    """For landmarks that were divided by the picture's size, as MediaPipe's are: that size."""
    check_axes: bool = True
    """Take landmarks as they are, even if they look mirrored, upside down or squeezed."""

    @property
    def span(self) -> Span:
        return Span(self.start, self.end, self.stride)

    @property
    def motion(self) -> Motion:
        return Motion(self.velocity, self.neutral, self.neutral_seconds)

    @property
    def needs_times(self) -> bool:
        return self.motion.needs_times or self.summary is not None

    @property
    def plot_folder(self) -> Path | None:
        return self.plot if self.plot and (self.plot.is_dir() or not self.plot.suffix) else None

    @property
    def plot_file(self) -> Path | None:
        return None if self.plot_folder else self.plot

    @property
    def has_lens(self) -> bool:
        return self.fov is not None or self.intrinsics is not None

    @property
    def lens(self) -> dict[str, Any]:
        return {"fov": self.fov, "intrinsics": self.intrinsics}


def check_flags(kinds: set[Kind], options: Options) -> None:
    """A flag that would have no effect is a mistake."""
    Lens(options.fov, options.intrinsics)
    check_not_standard_output(options.draw)
    check_not_standard_output(options.plot)
    if options.plot and "video" not in kinds:
        raise ValueError("--plot needs a video or a camera")
    if options.plot_file and options.plot_file.suffix.lower() not in _PLOTS:
        raise ValueError("--plot takes a .png, .pdf or .svg file, or a folder")
    if options.needs_times and kinds == {"picture"}:
        raise ValueError("--velocity, --neutral-seconds and --summary need a video or landmarks")
    if options.span != Span() and ("video" not in kinds or "landmarks" in kinds):
        raise ValueError("--start, --end and --stride are for videos")
    if options.has_lens and "landmarks" in kinds:
        raise ValueError("--fov and --intrinsics are not used for landmark files; leave them out")
    if (options.boxes or options.draw or options.landmarks) and kinds == {"landmarks"}:
        raise ValueError("--boxes, --draw and --landmarks are for pictures and videos")
    if options.image_size and "landmarks" not in kinds:
        raise ValueError("--image-size is for landmark files")

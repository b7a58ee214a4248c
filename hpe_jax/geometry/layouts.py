"""Landmark layouts: which points a detector gives, and how GADS groups them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    name: str
    points: tuple[int, ...]
    """The counts in which the points come. Those past the smallest count are not used."""
    nose: int
    """The index of the nose tip."""
    groups: dict[str, tuple[int, ...]]
    normalised: bool = False
    """Whether the detector divides x and z by the picture's width, and y by its height."""

    def __post_init__(self) -> None:
        if not (self.points and self.groups and all(self.groups.values())):
            raise ValueError("a layout needs a point count and at least one group, none empty")
        for index in (self.nose, *(i for group in self.groups.values() for i in group)):
            if not 0 <= index < self.count:
                raise ValueError(f"index {index} is not among the points 0 to {self.count - 1}")

    @property
    def count(self) -> int:
        return min(self.points)


def _span(first: int, last: int) -> tuple[int, ...]:
    return tuple(range(first, last + 1))


# Left and right are as seen in a frontal picture.
LAYOUTS = {
    layout.name: layout
    for layout in (
        # The paper shows its 27 points only in a figure; this is our reading of it.
        Layout(
            "68",
            (68,),
            30,
            {
                "left eye": _span(36, 41),
                "right eye": _span(42, 47),
                "left cheek": _span(0, 4),
                "right cheek": _span(12, 16),
                "chin": _span(6, 10),
            },
        ),
        Layout(
            "68-wide",
            (68,),
            30,
            {
                "left eye": (17, 19, 21, 36, 39),
                "right eye": (22, 24, 26, 42, 45),
                "left cheek": (0, 2, 4),
                "right cheek": (12, 14, 16),
                "chin": (6, 8, 10),
                "nose": (27, 28, 31, 33, 35),
                "mouth": (48, 51, 54),
            },
        ),
        # The points of MediaPipe's mesh that lie where the paper's do.
        Layout(
            "mesh",
            (468, 478),
            1,
            {
                "left eye": (33, 160, 158, 133, 153, 144),
                "right eye": (362, 385, 387, 263, 373, 380),
                "left cheek": (127, 234, 93, 132, 58),
                "right cheek": (288, 361, 323, 454, 356),
                "chin": (149, 148, 152, 377, 378),
            },
            normalised=True,
        ),
    )
}

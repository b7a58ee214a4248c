"""The SCUT-HEAD builder."""

import posixpath
import re
from collections.abc import Iterator
from xml.etree import ElementTree

import numpy as np

from hpe_jax.geometry.boxes import is_proper, is_within
from hpe_jax.io.pictures import decode_picture
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.patch import head_patch
from hpe_jax_datasets.sample import NO_POSE, Sample

_ANNOTATION = re.compile(r"((?:.*/)?)Annotations/([^/]+)\.xml", re.IGNORECASE)
# A detector needs each head's surroundings more than its detail.
_REACH, _LARGEST = 6, 110


class ScutHead(HeadPoseBuilder):
    """SCUT-HEAD: a box round each of 111,000 heads, mostly in classrooms, without poses."""

    TERMS = "Peng et al. 2018; academic research"
    HAS_HEAD_BOXES = True
    STORES_PATCHES = True

    def samples(self) -> Iterator[Sample]:
        matches = list(filter(None, map(_ANNOTATION.fullmatch, self.tree.names)))
        if not matches:
            raise ValueError(f"{self.source}: not SCUT-HEAD; no Annotations/*.xml is in it")
        return self.in_parallel(self._heads, matches)

    def _heads(self, match: re.Match[str]) -> Iterator[Sample | str]:
        try:
            elements = ElementTree.fromstring(self.tree.read(match[0])).iterfind("object/bndbox")
            edges = ("xmin", "ymin", "xmax", "ymax")
            boxes = [np.array([float(e.findtext(edge, "")) for edge in edges]) for e in elements]
        except (ElementTree.ParseError, ValueError) as error:
            raise ValueError(
                f"{self.tree.path(match[0])}: truncated, or not Pascal VOC ({error})"
            ) from None
        name = self.tree.require(f"{match[1]}JPEGImages/{match[2]}.jpg")
        image = decode_picture(self.tree.read(name), self.tree.path(name))
        for box in boxes:
            if is_proper(box) and is_within(box, image):
                patch, placement = head_patch(image, box, _REACH, _LARGEST)
                yield Sample(
                    posixpath.basename(name), match[2], patch, NO_POSE, box, placement=placement
                )
            else:
                yield "skipped {} boxes that are empty or outside their picture"

"""TFDS builders for head pose datasets. Each converts its labels to hpe-jax's convention."""

from hpe_jax_datasets.aflw2000 import Aflw2000
from hpe_jax_datasets.biwi import Biwi
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.coco import Coco
from hpe_jax_datasets.csv_table import CsvTable
from hpe_jax_datasets.panoptic import Panoptic
from hpe_jax_datasets.pictures import Pictures, Scenes
from hpe_jax_datasets.rendered import Rendered
from hpe_jax_datasets.scut_head import ScutHead
from hpe_jax_datasets.the300w_lp import The300wLp
from hpe_jax_datasets.toy import Toy

BUILDERS: dict[str, type[HeadPoseBuilder]] = {
    "300w_lp": The300wLp,
    "aflw2000": Aflw2000,
    "biwi": Biwi,
    "panoptic": Panoptic,
    "csv": CsvTable,
    "rendered": Rendered,
    "scut_head": ScutHead,
    "coco": Coco,
    "pictures": Pictures,
    "scenes": Scenes,
    "toy": Toy,
}

__all__ = [
    "BUILDERS",
    "Aflw2000",
    "Biwi",
    "Coco",
    "CsvTable",
    "HeadPoseBuilder",
    "Panoptic",
    "Pictures",
    "Rendered",
    "Scenes",
    "ScutHead",
    "The300wLp",
    "Toy",
]

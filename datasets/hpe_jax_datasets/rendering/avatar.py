"""A VALID avatar's head and shoulders, in our head coordinates."""

from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import meshoptimizer
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hpe_jax import rotations
from hpe_jax.geometry.face68 import reference_head
from hpe_jax.io.pictures import decode_picture
from hpe_jax_datasets.rendering.glb import Glb
from hpe_jax_datasets.rendering.mesh import Material, Mesh, joined

_PARTS = {
    "H_DDS_HighRes": Material.BODY,
    "h_L_eye": Material.BODY,
    "h_R_eye": Material.BODY,
    "h_TeethUp": Material.BODY,
    "h_wig": Material.WIG,
}
# glTF has y up and z toward the viewer.
_FROM_GLTF = np.array([1, -1, -1])
_ON_HEAD = {"Head": 1, "HeadEnd": 1, "LeftEye": 1, "RightEye": 1, "Neck": 0.4}
_TOLERANCE = 0.006
_TEXTURE_SIZE = 1024
# Places on the texture that all avatars share.
_CHEEKS, _CROWN = (0.24, 0.27, 0.4, 0.3), (0.28, 0.03, 0.36, 0.08)


class Avatar:
    """It is placed so that the reference head fits its landmarks, and cut off below `lowest`."""

    def __init__(self, data: bytes, lowest: float = 7.0) -> None:
        glb = self._glb = Glb(data)
        nodes = {node.get("name"): node for node in glb.json["nodes"]}
        world = glb.world_transforms()
        parts = {name: self._part(nodes[name], world) for name in _PARTS if name in nodes}
        skin, linear = parts["H_DDS_HighRes"]
        self.landmark_vertices = KDTree(skin.uv).query(_landmark_uvs())[1]
        rotation, scale, origin = map(
            np.asarray, rotations.align(reference_head(), skin.positions[self.landmark_vertices])
        )
        self.parts = {
            name: mesh._replace(
                positions=(mesh.positions - origin) @ rotation / scale,
                normals=mesh.normals @ rotation,
            )
            for name, (mesh, _) in parts.items()
        }
        for name, mesh in self.parts.items():
            high = (mesh.positions[mesh.triangles, 1] < lowest).all(1)
            self.parts[name] = _simplified(mesh._replace(triangles=mesh.triangles[high]))
        shape = glb.json["meshes"][nodes["H_DDS_HighRes"]["mesh"]]
        names = (name.split(".")[-1].removesuffix("_h") for name in shape["extras"]["targetNames"])
        self._targets = dict(zip(names, shape["primitives"][0]["targets"], strict=True))
        self._morph_to_head = linear @ rotation / scale

        self.textures = [
            self._texture(nodes[name]) for name in ("H_DDS_HighRes", "h_wig") if name in nodes
        ]
        self.skin_colour = _median_colour(self.textures[0], _CHEEKS)
        self.hair_colour = _median_colour(self.textures[0], _CROWN)

    def mesh(self, expression: dict[str, float], *, wig: bool) -> Mesh:
        """The skin comes first. `expression` weighs VALID's morph targets, such as MouthOpen."""
        skin, *rest = (mesh for name, mesh in self.parts.items() if wig or name != "h_wig")
        moves = sum(
            (
                w * self._glb.array(self._targets[name]["POSITION"])
                for name, w in expression.items()
            ),
            np.zeros_like(skin.positions),
        )
        return joined(
            [skin._replace(positions=skin.positions + moves @ self._morph_to_head), *rest]
        )

    def _part(self, node: dict[str, Any], world: np.ndarray) -> tuple[Mesh, np.ndarray]:
        """A mesh in metres with its arms hanging, and the map from stored positions to it."""
        glb = self._glb
        primitive = glb.json["meshes"][node["mesh"]]["primitives"][0]
        skin = glb.json["skins"][node["skin"]]
        values = {name: glb.array(index) for name, index in primitive["attributes"].items()}
        # The rest pose is the bind pose, so every joint has the same matrix.
        bind = world[skin["joints"][0]] @ glb.array(skin["inverseBindMatrices"])[0].reshape(4, 4).T
        positions, normals = values["POSITION"] @ bind[:3, :3].T + bind[:3, 3], values["NORMAL"]
        joints = [glb.json["nodes"][joint]["name"] for joint in skin["joints"]]

        def weight(of_joint: list[float]) -> np.ndarray:
            return (np.array(of_joint, float)[values["JOINTS_0"]] * values["WEIGHTS_0"]).sum(1)

        for side, angle in (("Left", -1.3), ("Right", 1.3)):
            limb = tuple(side + part for part in ("Arm", "ForeArm", "Hand", "Finger"))
            turn = Rotation.from_rotvec(
                np.outer(weight([joint.startswith(limb) for joint in joints]), (0, 0, angle))
            )
            shoulder = world[skin["joints"][joints.index(f"{side}Arm")], :3, 3]
            positions, normals = turn.apply(positions - shoulder) + shoulder, turn.apply(normals)
        mesh = Mesh(
            positions * _FROM_GLTF,
            normals * _FROM_GLTF,
            values["TEXCOORD_0"],
            weight([_ON_HEAD.get(joint, 0) for joint in joints]),
            np.full(len(positions), _PARTS[node["name"]]),
            glb.array(primitive["indices"]).reshape(-1, 3).astype(int),
        )
        return mesh, bind[:3, :3].T * _FROM_GLTF

    def _texture(self, node: dict[str, Any]) -> np.ndarray:
        material = self._glb.json["meshes"][node["mesh"]]["primitives"][0]["material"]
        image = decode_picture(self._glb.colour_texture(material), "its texture")
        return cv2.resize(image, (_TEXTURE_SIZE, _TEXTURE_SIZE), interpolation=cv2.INTER_AREA)


def _simplified(mesh: Mesh) -> Mesh:
    """With fewer triangles: a software renderer pays as much for a tiny one as for 16 pixels."""
    indices = mesh.triangles.astype(np.uint32).ravel()
    kept, positions = np.empty_like(indices), np.ascontiguousarray(mesh.positions, np.float32)
    count = meshoptimizer.simplify(
        kept,
        indices,
        positions,
        target_index_count=0,
        target_error=_TOLERANCE / np.ptp(positions, axis=0).max(),
    )
    return mesh._replace(triangles=kept[:count].reshape(-1, 3).astype(int))


@cache
def _landmark_uvs() -> np.ndarray:
    text = files(__package__).joinpath("landmarks.csv").read_text()
    return np.loadtxt(text.splitlines(), delimiter=",", skiprows=1)


def _median_colour(texture: np.ndarray, region: tuple[float, ...]) -> np.ndarray:
    x0, y0, x1, y1 = (round(edge * len(texture)) for edge in region)
    return np.median(texture[y0:y1, x0:x1], (0, 1)) / 255

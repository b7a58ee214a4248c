"""As much of binary glTF as the VALID avatars use: skinned, quantised and meshopt-compressed."""

import json
import struct
from typing import Any

import meshoptimizer
import numpy as np
from scipy.spatial.transform import Rotation

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Glb:
    def __init__(self, data: bytes) -> None:
        (length,) = struct.unpack_from("<I", data, 12)
        self.json: dict[str, Any] = json.loads(data[20 : 20 + length])
        self._binary = data[28 + length :]
        self._views: dict[int, bytes] = {}

    def array(self, index: int) -> np.ndarray:
        """An accessor's (count, width) values; normalised integers become floats."""
        accessor = self.json["accessors"][index]
        kind, width = np.dtype(_TYPES[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        shape, view = (accessor["count"], width), accessor.get("bufferView")
        if view is None:
            return np.zeros(shape, np.float32)
        stride = self.json["bufferViews"][view].get("byteStride", width * kind.itemsize)
        values: np.ndarray = np.ndarray(
            shape, kind, self._view(view), accessor.get("byteOffset", 0), (stride, kind.itemsize)
        )
        return values / np.float32(np.iinfo(kind).max) if accessor.get("normalized") else values

    def colour_texture(self, material: int) -> bytes:
        """The encoded picture of a material's base colour."""
        index = self.json["materials"][material]["pbrMetallicRoughness"]["baseColorTexture"][
            "index"
        ]
        texture = self.json["textures"][index]
        source = texture.get("extensions", {}).get("EXT_texture_webp", texture)["source"]
        return self._view(self.json["images"][source]["bufferView"])

    def world_transforms(self) -> np.ndarray:
        """Each node's (4, 4) transform in the rest pose."""
        nodes = self.json["nodes"]
        transforms = np.tile(np.eye(4), (len(nodes), 1, 1))
        pending = [(root, np.eye(4)) for root in self.json["scenes"][0]["nodes"]]
        while pending:
            index, parent = pending.pop()
            node, local = nodes[index], np.eye(4)
            turn = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
            local[:3, :3], local[:3, 3] = turn * node.get("scale", 1), node.get("translation", 0)
            transforms[index] = parent @ local
            pending += [(child, transforms[index]) for child in node.get("children", ())]
        return transforms

    def _view(self, index: int) -> bytes:
        if index not in self._views:
            view = self.json["bufferViews"][index]
            packed = view.get("extensions", {}).get("EXT_meshopt_compression")
            start, length = (packed or view).get("byteOffset", 0), (packed or view)["byteLength"]
            data = self._binary[start : start + length]
            self._views[index] = _unpacked(data, packed) if packed else data
        return self._views[index]


def _unpacked(data: bytes, how: dict[str, Any]) -> bytes:
    count, stride = how["count"], how["byteStride"]
    if how["mode"] == "TRIANGLES":
        return meshoptimizer.decode_index_buffer(count, stride, data).tobytes()[: count * stride]
    values = meshoptimizer.decode_vertex_buffer(count, stride, data)
    if how.get("filter") == "OCTAHEDRAL":
        values = meshoptimizer.decode_filter_oct(values, count, stride)
    return values.tobytes()

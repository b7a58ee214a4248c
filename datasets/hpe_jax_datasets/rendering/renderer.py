"""Drawing meshes with OpenGL, on a GPU or in Mesa's software renderer, without a screen."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import Any

import cv2
import moderngl
import numpy as np

from hpe_jax_datasets.rendering.mesh import Mesh

_OVERSAMPLING = 4 / 3
_VERTEX = ("3f 3f 2f 1f 1f", "position", "normal", "uv", "on_head", "material")


class Renderer:
    """Draws with one avatar's textures. It belongs to the thread that made it."""

    def __init__(self, textures: Sequence[np.ndarray], size: int) -> None:
        try:
            gl = self._gl = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
        except Exception as error:  # glcontext raises the base class.
            raise OSError(
                f"cannot start OpenGL ({error}); on Debian and Ubuntu, "
                "install libegl1, libgl1 and libgl1-mesa-dri"
            ) from None
        self._size, self._side = size, round(size * _OVERSAMPLING)
        vertex, fragment = (files(__package__) / f"head.{kind}" for kind in ("vert", "frag"))
        self._program: Any = gl.program(vertex.read_text(), fragment.read_text())
        noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
        images = {"body_texture": textures[0], "wig_texture": textures[-1], "noise": noise}
        for unit, (name, image) in enumerate(images.items()):
            texture = gl.texture(image.shape[1::-1], 3, image.tobytes())
            texture.build_mipmaps()
            texture.filter = (moderngl.LINEAR_MIPMAP_NEAREST, moderngl.LINEAR)
            texture.use(unit)
            self._program[name] = unit
        self._frame = gl.simple_framebuffer((self._side, self._side))
        self._frame.use()
        gl.enable(moderngl.DEPTH_TEST)

    def pictures(self, mesh: Mesh, settings: Iterable[dict[str, Any]]) -> Iterator[np.ndarray]:
        """An RGBA picture, premultiplied, for each set of the shaders' uniforms."""
        vertices = self._gl.buffer(mesh.vertex_table())
        indices = self._gl.buffer(mesh.triangles.astype(np.uint32))
        shape = self._gl.vertex_array(self._program, [(vertices, *_VERTEX)], indices)
        for uniforms in settings:
            for name, value in uniforms.items():
                self._program[name].write(np.asarray(value, np.float32).tobytes())
            self._frame.clear()
            shape.render()
            pixels = np.frombuffer(self._frame.read(components=4), np.uint8)
            yield cv2.resize(
                pixels.reshape(self._side, self._side, 4),
                (self._size, self._size),
                interpolation=cv2.INTER_AREA,
            )
        for resource in (shape, vertices, indices):
            resource.release()

    def close(self) -> None:
        self._gl.release()

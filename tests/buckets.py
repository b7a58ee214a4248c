"""`bucket://` URLs, which are folders on this machine that only fsspec can reach."""

import os

import fsspec
from fsspec.implementations.local import LocalFileSystem


class Bucket(fsspec.AbstractFileSystem):
    """Like an object store, it offers whole files, and neither renaming nor appending."""

    protocol = "bucket"
    disk = LocalFileSystem(auto_mkdir=True)

    def ls(self, path, detail=True, **_):
        found = [self.info(name[1:]) for name in self.disk.ls(f"/{path}")]
        return found if detail else [entry["name"] for entry in found]

    def info(self, path, **_):
        details = self.disk.info(f"/{path}")
        return {"name": path} | {key: details[key] for key in ("type", "size", "mtime")}

    def _open(self, path, mode="rb", **_):
        assert mode in ("rb", "wb")
        return self.disk.open(f"/{path}", mode)

    def rm_file(self, path):
        os.remove(f"/{path}")  # noqa: PTH107


fsspec.register_implementation("bucket", Bucket)


def url(path):
    return f"bucket:/{path}"

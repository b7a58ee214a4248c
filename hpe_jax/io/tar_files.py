"""The members of a tar archive, in any order and from any thread."""

import gzip
import mmap
import posixpath
import shutil
import tarfile
import tempfile
import zlib
from contextlib import ExitStack
from io import BufferedReader
from typing import IO, Any

_GZIP = b"\x1f\x8b"


def tar_members(file: IO[bytes], name: object) -> dict[str, memoryview]:
    """The content of each file by its name, mapped rather than read. `name` is for messages.

    A compressed archive can only be read from its start, so it goes through a temporary file.
    """
    try:
        content: Any = _mapped(file, name)
        with tarfile.open(fileobj=content, mode="r:") as archive:
            members = [member for member in archive if member.isfile()]
            # tarfile takes a damaged or missing header for the archive's end.
            if content[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(
                tarfile.BLOCKSIZE
            ):
                raise EOFError
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError):
        raise ValueError(f"{name}: not a whole zip or tar file") from None
    view = memoryview(content)
    return {
        posixpath.normpath(member.name).lstrip("/"): view[member.offset_data :][: member.size]
        for member in members
    }


def _mapped(file: IO[bytes], name: object) -> mmap.mmap:
    is_compressed = file.read(len(_GZIP)) == _GZIP
    file.seek(0)
    with ExitStack() as stack:
        if is_compressed or not isinstance(file, BufferedReader):
            source: Any = gzip.open(file) if is_compressed else file  # noqa: SIM115
            file = stack.enter_context(tempfile.TemporaryFile())
            try:
                shutil.copyfileobj(source, file)
                file.flush()
            except OSError as error:
                if error.errno is None:
                    raise
                raise OSError(
                    f"{name}: cannot be unpacked in {tempfile.gettempdir()} ({error.strerror}); "
                    "set TMPDIR to another folder"
                ) from None
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

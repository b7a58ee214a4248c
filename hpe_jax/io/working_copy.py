"""Writing to a URL by way of a local folder."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hpe_jax.io.urls import Name, as_path, download, file_system, listing, spelt, upload, url_of


class WorkingCopy(ExitStack):
    """`path` is the folder itself, or for a URL a temporary one with copies of these `entries`."""

    def __init__(self, folder: Name, entries: Sequence[str]) -> None:
        super().__init__()
        self._folder, self._url, self.path = folder, url_of(folder), as_path(folder)
        if self._url:
            self.path = Path(self.enter_context(TemporaryDirectory(prefix="hpe-")))
            for entry in entries:
                download(url := f"{self._url}/{entry}", list(listing(url)), self.path / entry)
            self._sent = self._stamps()

    def __str__(self) -> str:
        return spelt(self._folder)

    def send(self, last: Sequence[str] = ()) -> None:
        """Repeat at the URL what was written and removed here.

        Files whose names are in `last` show that their folders are whole: they arrive after the
        others, and are removed before them.
        """
        if not self._url:
            return
        now = self._stamps()

        def rank(name: str) -> int:
            return last.index(base) if (base := Path(name).name) in last else -1

        changed = [name for name in now if now[name] != self._sent.get(name)]
        upload(self.path, sorted(changed, key=rank), self._url)
        with file_system(self._url) as (system, root):
            for name in sorted(self._sent.keys() - now.keys(), key=rank, reverse=True):
                system.rm_file(f"{root}/{name}")
        self._sent = now

    def _stamps(self) -> dict[str, tuple[int, int]]:
        files = {
            p.relative_to(self.path): p.stat() for p in self.path.rglob("[!.]*") if p.is_file()
        }
        return {name.as_posix(): (s.st_size, s.st_mtime_ns) for name, s in files.items()}


@contextmanager
def output(name: Name) -> Iterator[Path]:
    """Where to write a file or folder. What was written reaches a URL at the end, come what may."""
    path = as_path(name)
    with WorkingCopy(path.parent, [path.name]) as copy:
        try:
            yield copy.path / path.name
        finally:
            copy.send()

import gzip
import pickle
import shutil
import tarfile
from io import BytesIO

import pytest

from hpe_jax.io.tree import Archive, Tree, fingerprint

FILES = {"./a/one.txt": b"1" * 600, "a/two.txt": b"", "a/._one.txt": b"?", "../out.txt": b"?"}
PARTS = (Archive("parts.tar"),)


def tar_of(files):
    with tarfile.open(fileobj=(content := BytesIO()), mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_tar_file_gives_its_visible_files(tmp_path, pack):
    (tmp_path / "data").write_bytes(pack(tar_of(FILES)))
    tree = pickle.loads(pickle.dumps(Tree(tmp_path / "data")))
    assert tree.read("a/one.txt") == b"1" * 600
    assert (tree.names, tree.read("a/two.txt")) == (["a/one.txt", "a/two.txt"], b"")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"text",
        *(tar_of(FILES)[:n] for n in (700, 1536, 1600)),
        gzip.compress(tar_of(FILES))[:-9],
    ],
    ids=len,
)
def test_a_tar_file_that_is_cut_anywhere_is_named(tmp_path, content):
    (tmp_path / "parts.tar").write_bytes(content)
    with pytest.raises(ValueError, match=r"parts\.tar: not a whole"):
        Tree(tmp_path, PARTS).find("a/one.txt")


def test_an_archive_lies_among_the_loose_files_which_win(tmp_path):
    (tmp_path / "data/x/a").mkdir(parents=True)
    loose = [tmp_path / "data/x/a/two.txt", tmp_path / "data/x/parts.tar"]
    loose[0].write_bytes(b"mine")
    loose[1].write_bytes(tar_of(FILES))
    for root in (tmp_path / "data", shutil.make_archive(tmp_path / "b", "zip", tmp_path / "data")):
        tree = Tree(root, PARTS)
        assert [tree.read(name)[:4] for name in tree.names[:2]] == [b"1111", b"mine"]
    assert Tree(tmp_path / "data", PARTS).fingerprint() == fingerprint(loose)
    assert not Tree(tmp_path / "data", (Archive("parts.tar", "two"),)).find("x/a/one.txt")

import os
import shutil

import pytest
from fakes import pose, write_300w_lp, write_aflw2000
from numpy.testing import assert_allclose

from hpe_jax.data.sources import open_dataset


def test_a_start_looks_at_few_files_and_still_notices_one_that_is_removed(tmp_path, monkeypatch):
    source, looks = f"300w_lp:{write_300w_lp(tmp_path)}", []
    for number in range(500):
        (tmp_path / f"{number}.txt").touch()
    count = len(open_dataset(source))

    def counted(function):
        return lambda path, **options: looks.append(str(path)) or function(path, **options)

    with monkeypatch.context() as patch:
        for name in ("stat", "scandir"):
            patch.setattr(os, name, counted(getattr(os, name)))
        assert len(open_dataset(source)) == count
    assert 0 < sum(path.startswith(str(tmp_path)) for path in looks) < 50
    for path in tmp_path.rglob(f"{next(tmp_path.rglob('*.jpg')).stem}*"):
        path.unlink()
    assert len(open_dataset(source)) < count


@pytest.mark.parametrize("leaves_folder", [False, True])
def test_prepared_data_serves_when_the_raw_files_are_gone(tmp_path, capsys, leaves_folder):
    source = f"aflw2000:{write_aflw2000(raw := tmp_path / 'raw', [(10, 0, 0)])}"
    open_dataset(source)
    shutil.rmtree(raw)
    if leaves_folder:
        raw.mkdir()
    assert_allclose(open_dataset(source)["rotation"][0], pose(10), atol=1e-6)
    assert "its files are gone" in capsys.readouterr().err

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hpe_jax.io.cache import cached_array


def test_jobs_that_share_a_cache_make_an_array_once(tmp_path, monkeypatch):
    monkeypatch.setenv("HPE_CACHE", str(tmp_path))
    made = []

    def make():
        made.append(time.sleep(0.1))
        return np.arange(5)

    with ThreadPoolExecutor(4) as pool:
        arrays = list(pool.map(lambda _: cached_array("labels", "key", make).tolist(), range(4)))
    assert arrays == [[0, 1, 2, 3, 4]] * 4 and len(made) == 1

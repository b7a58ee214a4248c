"""Settings for all tests, and for the commands that they start."""

import os
import tempfile
import warnings
from pathlib import Path

import pytest

_SCRATCH = tempfile.TemporaryDirectory(prefix="hpe-tests-")
# Under pytest-xdist the workers inherit these, and so share the prepared data and compiled code.
os.environ["HPE_CACHE"] = os.environ.setdefault("HPE_TESTS_SCRATCH", _SCRATCH.name)
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", os.environ["HPE_CACHE"] + "/jax")
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.03")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")

import hypothesis  # noqa: E402
import jax  # noqa: E402
import jaxtyping  # noqa: E402

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=100,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")
jaxtyping.install_import_hook(["hpe_jax.rotations", "hpe_jax.models"], "beartype.beartype")

# These spend longer in LLVM than in the code that it makes, so XLA leaves theirs unoptimised. The
# slowest go first, so that no worker is left alone with one at the end.
_UNOPTIMISED = (
    "training",
    "models",
    "weights",
    "test_stored_formats_and_faults.py",
    "evaluation",
    "cli",
    "test_docs.py",
)


def _rank(path):
    part = path.relative_to(Path(__file__).parent).parts[0]
    return (*_UNOPTIMISED, part).index(part)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: _rank(item.path))


@pytest.fixture(scope="module", autouse=True)
def optimisation(request):
    setting, is_off = "jax_disable_most_optimizations", _rank(request.path) < len(_UNOPTIMISED)
    if jax.config.read(setting) != is_off:
        os.environ[setting.upper()] = str(is_off)
        jax.config.update(setting, is_off)
        jax.clear_caches()


@pytest.fixture(autouse=True)
def numerical_warnings_are_errors():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", category=RuntimeWarning, module="hpe_jax|numpy")
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets; docs/architecture.md lists what it holds."""
    if "HPE_TEST_DATA" not in os.environ:
        pytest.skip("needs real datasets: set HPE_TEST_DATA")
    return Path(os.environ["HPE_TEST_DATA"])


@pytest.fixture(scope="session")
def facemesh_file():
    if "HPE_TEST_FACEMESH" not in os.environ:
        pytest.skip("needs face_landmark.tflite: set HPE_TEST_FACEMESH")
    return Path(os.environ["HPE_TEST_FACEMESH"])

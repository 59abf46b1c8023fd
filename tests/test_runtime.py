import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest

from hardist.errors import HardistError, StorageError
from hardist.networks import runtime

needs_openvino = pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is not installed")

WATCHED = """
import sys
sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.")) and print(event))
from hardist.networks import runtime
import numpy as np
ov = runtime.openvino()
from openvino.tools.ovc import convert_impl, telemetry_utils
x = ov.opset13.parameter([2], np.float32)
runtime.CompiledNetwork(ov.Model(ov.opset13.relu(x), [x]))
print(convert_impl.tm.__name__, telemetry_utils.tm.__name__, sys.modules["openvino_telemetry"], "torch" in sys.modules)
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARDIST_CACHE", str(tmp_path / "cache"))


@needs_openvino
def test_openvino_has_no_telemetry_to_call_and_needs_no_pytorch():
    done = subprocess.run([sys.executable, "-c", WATCHED], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["openvino.tools.ovc.telemetry_stub"] * 2 + ["None", "False"]


@needs_openvino
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("auto", 0.1)])
def test_a_network_computes_and_its_outputs_outlive_the_next_call(precision, tolerance):
    ov, weights = runtime.openvino(), np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)
    x = ov.opset13.parameter([2, 8], np.float32)
    network = runtime.CompiledNetwork(ov.Model(ov.opset13.matmul(x, weights, False, False), [x]), precision)
    (first,) = network(np.ones((2, 8), np.float32))
    network(np.zeros((2, 8), np.float32))
    np.testing.assert_allclose(first, np.ones((2, 8)) @ weights, atol=tolerance)


@needs_openvino
def test_a_saved_network_gives_the_same_and_a_cut_one_names_the_remedy(tmp_path):
    ov, ones = runtime.openvino(), np.ones(2, np.float32)
    x = ov.opset13.parameter([2], np.float32)
    runtime.CompiledNetwork(ov.Model(ov.opset13.add(x, ones), [x])).save(tmp_path / "a.blob")
    assert runtime.CompiledNetwork(tmp_path / "a.blob")(ones)[0].tolist() == [2, 2]
    (tmp_path / "b.blob").write_bytes((tmp_path / "a.blob").read_bytes()[:100])
    with pytest.raises(HardistError, match="Delete that folder"):
        runtime.CompiledNetwork(tmp_path / "b.blob")


def test_many_callers_build_once_and_see_only_the_whole():
    built = []

    def build(folder):
        built.append(folder)
        time.sleep(0.1)
        (folder / "a").write_text("whole")

    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda _: (runtime.cached("x", build) / "a").read_text(), range(4)))
    assert (found, len(built)) == (["whole"] * 4, 1)


def test_a_failed_build_leaves_nothing_that_is_used():
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runtime.cached("x", fail)
    assert [path.name for path in runtime.cached("x", lambda folder: (folder / "a").touch()).iterdir()] == ["a"]


def test_a_cache_that_cannot_be_written_names_the_remedy(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(StorageError, match="HARDIST_CACHE"):
        runtime.cached("x", print)

import gzip
import struct

import numpy as np
import pytest


@pytest.fixture(scope="session")
def plugin(build):
    def find(name):
        path = build / f"tests/plugins/{name}.so"
        if not path.exists() and name in ("perceptron", "needles-sim"):
            pytest.skip(f"this build has no {name}")
        return path

    return find


@pytest.fixture
def start_with(start_daemon, plugin):
    """start_with("needles", "--sync", devices=2): words without dashes name plugins."""

    def start(*words, devices=1, program="daemon/gtraind", **more):
        flags = [word if word[0] == "-" else f"--plugin={plugin(word)}" for word in words]
        kind = "cuda" if program.endswith("-sim") else "cpu"
        flags += ["--http=off", "--devices=" + ",".join(f"{kind}:{i}" for i in range(devices))]
        return start_daemon(*flags, program=program, **more)

    return start


@pytest.fixture(scope="session")
def scene(demo_scene):
    return demo_scene("48x36", views=6)


@pytest.fixture
def pictures(folder):
    """In Fashion-MNIST's format: each class is a pattern of its own, under strong noise."""
    random = np.random.default_rng(1)
    patterns = random.uniform(0, 100, (10, 28, 28)) * (random.random((10, 28, 28)) < 0.4)
    (folder / "pictures").mkdir()
    for prefix, count in ("train", 600), ("t10k", 205):
        labels = random.integers(0, 10, count)
        images = patterns[labels] + random.uniform(0, 155, (count, 28, 28))
        for name, array in ("images-idx3", images), ("labels-idx1", labels):
            header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
            data = gzip.compress(header + array.astype(np.uint8).tobytes(), 1)
            (folder / "pictures" / f"{prefix}-{name}-ubyte.gz").write_bytes(data)
    return folder / "pictures"

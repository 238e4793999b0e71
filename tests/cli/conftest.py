import itertools
import os

import pytest

pytest.register_assert_rewrite("support")
# The fixtures' timers would otherwise grow too old for a broker.
os.environ["MQSTORE_NOW"] = "1798320000000"


def pytest_collection_modifyitems(items):
    """With MQSTORE_SAMPLE=N, runs the first test and every Nth after it."""
    stride = int(os.environ.get("MQSTORE_SAMPLE", 1))
    for number, item in enumerate(items):
        if number % stride:
            item.add_marker(pytest.mark.skip(reason=f"not in the sample of 1 in {stride}"))


@pytest.fixture
def unpack(tmp_path):
    """unpack(NAME) gives a fresh copy of a store from testdata/."""
    from support import Fixture
    serial = itertools.count()
    return lambda name: Fixture(name, tmp_path / f"copy{next(serial)}")


@pytest.fixture
def victim(unpack):
    """A sound store of a 4.9.8 broker, to be damaged."""
    from damage import Victim
    return Victim(unpack("broker-4.9.8").store)


@pytest.fixture
def store(tmp_path):
    """A path where nothing is yet."""
    return tmp_path / "store"


@pytest.fixture
def cluster():
    from fake_rocketmq import FakeCluster
    fake = FakeCluster()
    yield fake
    fake.close()

"""Random damage never crashes a command, and never costs a record that it did not touch."""
import pytest

from random_damage import Target


@pytest.mark.parametrize("fixture, cases", [
    (None, 60), ("broker-4.9.8-expired", 3), ("store-5.3.3-batchcq", 3), ("store-5.3.3-lmq", 3)])
def test_random_damage(tmp_path, fixture, cases):
    target = Target(tmp_path, fixture)
    failures = [failure for seed in range(cases) if (failure := target.failure(seed))]
    assert not failures, "\n".join(failures)

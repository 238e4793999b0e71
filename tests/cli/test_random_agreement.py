"""After random damage, all commands tell the same, and no writer hides a loss."""
import pytest

from random_agreement import LAYOUTS, Layout


@pytest.mark.parametrize("name", LAYOUTS)
def test_commands_agree_after_random_damage(tmp_path, name):
    layout = Layout(name, tmp_path)
    failures = [failure for seed in range(4) if (failure := layout.failure(seed))]
    assert not failures, "\n".join(failures)

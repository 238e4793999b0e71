import contextlib

import pytest

pytest.register_assert_rewrite("support", "checks", "replica_checks")

from harness import RELEASES, Release  # noqa: E402


def pytest_generate_tests(metafunc):
    if "rocketmq" in metafunc.fixturenames:
        chosen = metafunc.definition.get_closest_marker("releases")
        versions = [pytest.param(version, marks=pytest.mark.xdist_group(version))
                    for version in (chosen.args if chosen else RELEASES)]
        metafunc.parametrize("rocketmq", versions, indirect=True, scope="module")


@pytest.fixture(scope="session")
def release_named(tmp_path_factory):
    """Gives the Release of a version, which lives until the session ends."""
    with contextlib.ExitStack() as stack:
        started = {}

        def get(version):
            if version not in started:
                directory = tmp_path_factory.mktemp(f"rocketmq-{version}-")
                started[version] = stack.enter_context(Release(version, directory))
            return started[version]

        yield get


@pytest.fixture(scope="module")
def rocketmq(request, release_named):
    """Runs the test once for each release."""
    return release_named(request.param)

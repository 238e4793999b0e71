"""Fixed seeds for the judge, and proof that it can tell. `./dev judge` tries more seeds."""

from types import SimpleNamespace

import pytest

from judge import trial
from judge.harms import File

SEEDS = range(1, 15)


@pytest.fixture(scope="module")
def judge(rocketmq, tmp_path_factory):
    with trial.Judge(rocketmq, tmp_path_factory.mktemp("judge"), patience=120) as judge:
        yield judge


@pytest.mark.parametrize("seed", SEEDS)
def test_brokers_agree_with_the_forecast_and_the_repair(judge, seed):
    result = judge.try_seed(seed)
    assert not result.disagreements, str(result)


def test_an_unharmed_store_has_work_of_every_kind_waiting(judge, rocketmq):
    result = judge.try_seed(0)
    assert not result.disagreements, str(result)
    assert result.seen["starts, sound"] == result.seen["preflight passes"] == 1
    assert result.seen["delays delivered"] > 0 and result.seen["transactions checked"] > 0
    assert (result.seen["timers fired"] > 0) == (rocketmq.number >= (5,))


@pytest.mark.releases("5.3.3")
@pytest.mark.parametrize("name, harm, expected", [
    ("commitlog/00000000000000016384", lambda file: File(100, file.pages), "does not start"),
    ("commitlog/00000000000000229376", lambda file: file.overwritten(0, bytes(8)), "discards 0"),
    ("consumequeue/orders/0/00000000000000000000", lambda file: File(file.size, {}), "not served"),
    ("config/delayOffset.json", None, "that was settled"),
    ("timerlog/", None, "sound, but not delivered"),
    ("index/", None, "keys are not found"),
])
def test_the_judge_sees_through_a_program_that_calls_all_stores_sound(
        judge, monkeypatch, name, harm, expected):
    report = {"ok": True, "findings": [],
              "restart": {"starts": True, "discardsMessages": 0, "harmsTimers": False}}
    monkeypatch.setattr(trial, "mqstore",
                        lambda *_, **__: SimpleNamespace(code=0, err="", json=report))
    case = trial.Case(judge.version, 0)
    for path in [one for one in case.files if one.startswith(name)]:
        file = case.files.pop(path)
        if harm:
            case.files[path] = harm(file)
    assert expected in str(judge.try_case(case))

"""One seed: harm a store, hold mqstore's forecast against a broker, repair, and hold that too."""

import functools
import json
import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from harness import read_conf
from harness.clock import DAY, HOUR, MINUTE, Clock
from harness.servers import BROKER_DEFAULTS, conf_text
from support import PROJECT, Fixture, mqstore

from . import harms
from .brokers import BrokerFailed, Embedded, Whole
from .ledger import DELAY, NEEDLESS_CHECK, TIMER, Debts, Ledger, identity, records_since
from .traffic import TOPICS

# Nothing is due yet; some messages are; all are, and a broker's timer wheel has forgotten them.
OUTAGES = {MINUTE: 2, HOUR: 5, 10 * DAY: 1}
PLACED = {"storePathRootDir": "ROOT", "brokerName": "broker-a", "brokerIP1": "127.0.0.1",
          "brokerIP2": "127.0.0.1", "haListenPort": 0}
# A broker saves these positions only now and then. A warning says how much it will repeat.
REPEATS = {"delay-repeated": f"{DELAY} that was settled", "transaction-repeated": NEEDLESS_CHECK}


def warned_counts(report):
    """By code, the number with which a warning begins."""
    return Counter({one["code"]: int(count) for one in report["findings"]
                    if one["severity"] == "warning"
                    and (count := one["message"].split()[0]).isdigit()})


class Original:
    """A store of testdata/judged/."""

    def __init__(self, name):
        self.name = name
        with tempfile.TemporaryDirectory() as directory:
            fixture = Fixture(f"judged/{name}", Path(directory))
            self.files = harms.read_files(fixture.store)
            self.stale = harms.read_files(fixture.root / "stale")
            self.conf = {**BROKER_DEFAULTS, **read_conf(fixture.conf), **PLACED}
            self.stopped = json.loads((fixture.root / "stopped.json").read_text())
            self.ledger = Ledger(fixture.store)


@functools.cache
def originals(version):
    """The usual one first."""
    names = (path.name.removesuffix(".tar.zst")
             for path in PROJECT.glob(f"testdata/judged/{version}*"))
    return [Original(name) for name in sorted(names)]


class Case:
    """All that a seed decides. Seed 0 does no harm."""

    def __init__(self, version, seed):
        pick = random.Random(f"{version} {seed}")
        stores = originals(version)
        self.original = stores[0] if pick.random() < 0.7 else pick.choice(stores)
        self.files = dict(self.original.files)
        self.outage, = pick.choices(list(OUTAGES), OUTAGES.values()) if seed else [HOUR]
        self.story = [self.original.name, f"down for {self.outage // MINUTE} min"]
        choice = pick.choice(harms.CHOICES) if seed and pick.random() < 0.25 else {}
        self.mistake = pick.choice(harms.MISTAKES) if seed and pick.random() < 0.12 else {}
        self.right_conf = {**self.original.conf, **choice}
        self.conf = {key: value for key, value in {**self.right_conf, **self.mistake}.items()
                     if value is not None}
        self.story += [str(one) for one in (choice, self.mistake) if one]
        count = pick.choice([0, 0, 1] if self.mistake else [1, 1, 1, 2, 2, 3])
        for _ in range(count if seed else 0):
            self.story.append(harms.harm_a_file(self.files, self.original.stale, pick))
        if seed and pick.random() < 0.5:
            self.files["abort"] = harms.File(0, {})
            self.story.append("abort")

    def write(self, directory):
        harms.write_files(self.files, directory / "store", self.original.stopped)
        return directory / "store"


class Judge:
    """Tries cases on one release. Use it in a `with`.

    A broker gets `patience` seconds for each step. Only a case that disagrees waits that long.
    """

    def __init__(self, rocketmq, directory, patience):
        self.version = rocketmq.version
        self.directory = directory
        self.clock = Clock(directory / "clock")
        self._brokers = {False: Embedded(rocketmq, self.clock, patience),
                         True: Whole(rocketmq, self.clock, patience)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for broker in self._brokers.values():
            broker.close()

    def try_seed(self, seed, whole=False):
        return self.try_case(Case(self.version, seed), whole)

    def try_case(self, case, whole=False):
        trial = Trial(self, case, self._brokers[whole])
        for step in (trial.forecast, trial.repair):
            directory = Path(tempfile.mkdtemp(dir=self.directory))
            try:
                step(case.write(directory))
            except BrokerFailed as failure:
                trial.disagreements.append(f"{step.__name__}: the broker fails in {failure}")
            finally:
                shutil.rmtree(directory, ignore_errors=True)
        return trial


class Trial:
    """`disagreements` is the result. `seen` counts what was compared."""

    def __init__(self, judge, case, broker):
        self.version, self.clock, self.case, self.broker = judge.version, judge.clock, case, broker
        self.disagreements = []
        self.seen = Counter()

    def __str__(self):
        return "\n    ".join(["; ".join(self.case.story), *self.disagreements])

    def expect(self, holds, disagreement):
        if not holds:
            self.disagreements.append(disagreement)
        return holds

    def forecast(self, store):
        conf = self._prepare(store, self.case.conf)
        verdict = self._verify(store, "--json")
        preflight = self._verify(store, "--preflight").code
        if not self.expect(verdict.code in (0, 1), f"verify exits {verdict.code}: {verdict.err}"):
            return
        restart = verdict.json["restart"]
        # No file is damaged when timers have merely become too old, but a start is not safe.
        loses_timers = verdict.json["ok"] and restart["harmsTimers"]
        is_sound = verdict.json["ok"] and not loses_timers
        warned = warned_counts(verdict.json)
        repeats = Counter({REPEATS[code]: warned[code] for code in REPEATS.keys() & warned.keys()})
        self.expect(preflight == 0 or preflight == 1 and (repeats or not is_sound),
                    f"preflight exits {preflight}, where verify exits {verdict.code}")
        debts = Debts(self.case.original.ledger, self.case.files, self.broker.checks_once)
        with self._started(store, conf, fires=verdict.json["ok"] or preflight == 0) as broker:
            self.expect(restart["starts"] == bool(broker), f"forecast: starts={restart['starts']}")
            destroyed = self._compare_losses(broker, store, debts, restart) if broker else 0
            self.seen["does not start" if not broker else "destroys messages" if destroyed
                      else "starts, and skips old timers" if loses_timers
                      else "starts, sound" if is_sound else "starts, not sound"] += 1
            self.seen["preflight passes"] += preflight == 0
            if destroyed or not broker:
                self.expect(not verdict.json["ok"], "sound, but a start fails or destroys messages")
                self.expect(preflight != 0, "preflight passes a start that fails or destroys")
            elif is_sound:
                self.seen["starts, sound, and repeats as warned"] += bool(repeats)
                self._hold_to_debts(broker, store, debts, "sound", repeats)
            elif loses_timers:
                self.expect(preflight != 0, "preflight passes a start that loses timers")
                self._compare_lost_timers(broker, store, debts, warned["timer-too-old"])
            elif preflight == 0:
                # Old damage may keep a message back, but nothing may be done that repair
                # cannot take back.
                broker.deliver(lambda: True, seconds=2)
                excess = debts.excess(self._written(store), self.clock.now()) - repeats
                self.expect(not excess, f"preflight passes, but delivered: {dict(excess)}")

    def repair(self, store):
        if self.case.mistake:  # Whatever comes of this, the right conf must still save all.
            self._prepare(store, self.case.conf)
            self._mqstore("repair", store, "--execute")
        conf = self._prepare(store, self.case.right_conf)
        debts = Debts(self.case.original.ledger, self.case.files, self.broker.checks_once)
        repair = self._mqstore("repair", store, "--execute", "--json")
        if repair.code == 2 and not debts.intact:
            self.seen["repair refused"] += 1
            return  # It waits to be told that the log is gone.
        if not self.expect(repair.code == 0, f"repair exits {repair.code}: {repair.err} " + str(
                repair.json["unmended"] if repair.code == 4 else "")):
            return
        verdict = self._verify(store, "--json")
        self.expect(verdict.code == 0, "repaired, but verify finds " + (verdict.err or str(
            [one["code"] for one in verdict.json["findings"] if one["severity"] == "error"])))
        self.expect(self._verify(store, "--preflight").code == 0, "repaired, but preflight fails")
        with self._started(store, conf, fires=True) as broker:
            if self.expect(broker, "repaired, but does not start"):
                self._compare_keys(broker, debts)
                self._hold_to_debts(broker, store, debts, "repaired", Counter())
                log = {int(path.name): path.read_bytes() for path in store.glob("commitlog/*")}
                size = int(conf["mappedFileSizeCommitLog"])
                self.expect(all(log.get(one.at // size * size, b"").startswith(
                    one.raw, one.at % size) for one in debts.intact), "repair changed records")

    def _compare_losses(self, broker, store, debts, restart):
        """Returns how many intact records lie beyond where recovery has ended the log."""
        end = min([broker.log_end()] + [one.at for one in self._written(store)])
        destroyed = sum(one.at >= end for one in debts.intact)
        if "storePathCommitLog" in self.case.mistake and end == 0:
            return destroyed  # They are not served, though their files are left alone.
        doubtful = sum(one.at >= end for one in debts.altered)
        foreseen = restart["discardsMessages"]
        self.expect(not restart["starts"] or 0 <= foreseen - destroyed <= doubtful,
                    f"forecast: discards {foreseen}, not {destroyed}")
        return destroyed

    def _compare_lost_timers(self, broker, store, debts, foreseen):
        def lost():
            return debts.missing(self._written(store), now)[TIMER]

        now = self.clock.now()
        broker.deliver(lambda: lost() <= foreseen)
        self.expect(0 < lost() == foreseen, f"forecast: skips {foreseen} timers, not {lost()}")

    def _compare_keys(self, broker, debts):
        if "false" in map(self.case.conf.get, ("messageIndexEnable", "indexFileWriteEnable")):
            return
        sample = [one for one in debts.intact if one.topic in TOPICS][::10]
        answers = broker.look_up([identity(one) for one in sample])
        self.expect(all(one.at in answer for one, answer in zip(sample, answers)),
                    "repaired, but keys are not found")

    def _hold_to_debts(self, broker, store, debts, state, repeats):
        """Lets the broker work, sends new messages, and then lets the last of them come due."""
        def work():
            now = self.clock.now()
            broker.deliver(lambda: not debts.missing(self._written(store), now)
                           and not repeats - debts.excess(self._written(store), now))
            written = self._written(store)
            missing, excess = debts.missing(written, now), debts.excess(written, self.clock.now())
            return (self.expect(not missing, f"{state}, but not delivered: {dict(missing)}")
                    & self.expect(excess == repeats,
                                  f"{state}, but delivered: {dict(excess)}, not {dict(repeats)}"))

        for queue in range(TOPICS["orders"]):
            end = max(broker.pull("orders", queue), default=-1) + 1
            self.expect(broker.committed("billing", "orders", queue) <= end,
                        f"{state}, but a group would skip new messages")
        broker.check_transactions()
        if work():
            sent = self._new_messages(debts)
            self.expect(broker.send(sent), f"{state}, but takes no messages")
            if work():
                self.clock.advance(3 * DAY)
                work()
        unserved = debts.unserved(broker.pull)
        self.expect(not unserved, f"{state}, but not served: {dict(unserved)}")
        fresh = [one for one in self._written(store) if one.topic in TOPICS]
        self.seen += debts.paid(self._written(store))
        served = {queue: broker.pull(*queue) for queue in {one.queue for one in fresh}}
        self.expect(all(served[one.queue].get(one.offset) == one.at for one in fresh),
                    f"{state}, but new messages are not served")

    def _new_messages(self, debts):
        now = self.clock.now()
        # With topics.json lost, nothing tells of a queue that has no messages.
        queues = sorted({one.queue for one in debts.intact if one.topic in TOPICS})
        waits = [(topic, queue, "plain", {}, 0) for topic, queue in queues]
        waits.append(("payments", 0, DELAY, {"DELAY": "2"}, now + 30 * MINUTE))
        if self.case.conf["timerWheelEnable"] == "true":
            waits += [("reminders", 0, TIMER, {"TIMER_DELIVER_MS": str(due)}, due)
                      for due in (now + 10 * MINUTE, now + 9 * HOUR)]
        for number, (topic, _, kind, _, due) in enumerate(waits):
            debts.promise((topic, f"{number:032X}"), kind, due)
        return [{"topic": topic, "queueId": queue, "msgId": f"{number:032X}", "body": "new",
                 "properties": properties}
                for number, (topic, queue, _, properties, _) in enumerate(waits)]

    def _prepare(self, store, conf):
        """Sets the clock to the end of the outage, and writes the conf for this place."""
        self.clock.set(self.case.original.stopped + self.case.outage)
        conf = {key: value.replace("ROOT", str(store)) if isinstance(value, str) else value
                for key, value in conf.items()}
        (store.parent / "broker.conf").write_text(conf_text(conf))
        return conf

    def _started(self, store, conf, fires):
        self.clock.advance(MINUTE)
        self._start_time = self.clock.now()
        return self.broker.started(store, conf, fires)

    def _written(self, store):
        return records_since(store, self._start_time)

    def _mqstore(self, command, store, *options):
        return mqstore(command, store, "-c", store.parent / "broker.conf", *options, code=None,
                       env=self.clock.environment)

    def _verify(self, store, *options):
        return self._mqstore("verify", store, "--broker-version", self.version, *options)

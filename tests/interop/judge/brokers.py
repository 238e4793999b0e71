"""Two ways to start a broker on a store, with the same methods."""

import contextlib
import threading

from harness import DidNotStart, RequestFailed, ToolError
from harness.client import GET_RUNTIME_INFO
from harness.clock import despite_a_disconnection
from harness.jvm import Tools, wait_until
from harness.messages import for_java


class BrokerFailed(Exception):
    """It threw, hung or died after its start."""


class Embedded:
    """RocketMQ's BrokerController in a JVM that serves many starts. See Embedded.java."""

    checks_once = True
    # Recovery allocates as many bytes as a damaged record claims, and a stock broker has 8 GB.
    OPTIONS = ["-Dinterop.logLevel=ERROR", "-Dtls.server.mode=disabled", "-Xmx4g", "-Xmn96m",
               "-XX:MaxDirectMemorySize=600m"]

    def __init__(self, rocketmq, clock, patience):
        self._rocketmq, self._clock, self._patience = rocketmq, clock, patience
        self._tools = None

    @contextlib.contextmanager
    def started(self, store, conf, fires):
        """Gives None if the broker does not start. Without `fires`, it need not fire timers."""
        self._tools = self._tools or Tools(
            self._rocketmq.jvm, self._rocketmq.new_home("embedded"), self.OPTIONS,
            self._clock.environment)
        try:
            starts = False
            with contextlib.suppress(BrokerFailed):  # It exits, or never gets ready.
                starts = self._call("start", conf=store.parent / "broker.conf", fires=fires)
            yield self if starts else None
        finally:
            try:
                self._call("kill")
            except BrokerFailed:
                self.close()

    def close(self):
        if self._tools:
            self._tools.close()
        self._tools = None

    def log_end(self):
        return self._call("logEnd")

    def pull(self, topic, queue):
        """Log offsets by position."""
        return dict(self._call("pull", topic=topic, queueId=queue))

    def look_up(self, keys):
        """For each topic and message id, the log offsets that the index gives."""
        return self._call("lookUp", keys=keys)

    def committed(self, group, topic, queue):
        return self._call("committed", group=group, topic=topic, queueId=queue)

    def send(self, messages):
        hosts = {"bornHost": "127.0.0.1:1", "storeHost": "127.0.0.1:2"}
        statuses = self._call("send", messages=[for_java({**one, **hosts}) for one in messages])
        return set(statuses) == {"PUT_OK"}

    def deliver(self, is_done, seconds=None):
        self._call("deliver", millis=1000 * (seconds or self._patience))

    def check_transactions(self):
        self._call("checkTransactions")

    def _call(self, method, **arguments):
        # A loop in a timer chain fills the heap, and then the JVM answers nothing.
        watchdog = threading.Timer(self._patience + 30, self._tools.kill)
        watchdog.start()
        try:
            return self._tools.call(f"Embedded.{method}", **arguments)
        except (ToolError, RuntimeError, BrokenPipeError) as error:
            raise BrokerFailed(f"{method}: {str(error).splitlines()[0]}") from error
        finally:
            watchdog.cancel()


class Whole:
    """A stock broker in a process of its own, and the real client."""

    checks_once = False

    def __init__(self, rocketmq, clock, patience):
        self._rocketmq, self._clock, self._patience = rocketmq, clock, patience
        self._broker = None

    @contextlib.contextmanager
    def started(self, store, conf, fires):
        with contextlib.ExitStack() as stack:
            try:
                self._broker = stack.enter_context(
                    self._rocketmq.cluster(store, conf=conf, clock=self._clock)).broker
            except (DidNotStart, TimeoutError):
                self._broker = None
            yield self._broker and self

    def close(self):
        pass

    def log_end(self):
        return int(wait_until(self._status, "the broker's status")["commitLogMaxOffset"])

    def pull(self, topic, queue):
        def attempt():
            if queue >= self._broker.topics().get(topic, {}).get("readQueueNums", 0):
                return {}
            pulled = self._broker.pull(topic, queue)
            return {one["position"]: one["commitLogOffset"] for one in pulled}

        return despite_a_disconnection(attempt)

    def look_up(self, keys):
        def offsets(topic, key):
            with contextlib.suppress(ToolError):
                return [one["commitLogOffset"] for one in self._broker.find_by_key(topic, key)]
            return []

        return [offsets(*pair) for pair in keys]

    def committed(self, group, topic, queue):
        return self._broker.consumer_offset(group, topic, queue) or 0

    def send(self, messages):
        with contextlib.suppress(ToolError):
            return {one["status"] for one in self._broker.send(messages)} == {"SEND_OK"}
        return False

    def deliver(self, is_done, seconds=None):
        def is_idle():
            status = self._status()
            return status and is_done() and all(int(status.get(name, 0)) <= 0 for name in (
                "dispatchBehindBytes", "timerReadBehind", "timerOffsetBehind"))

        with contextlib.suppress(TimeoutError):
            wait_until(is_idle, "deliveries", seconds or self._patience)

    def check_transactions(self):
        pass  # It does so every few seconds.

    def _status(self):
        with contextlib.suppress(RequestFailed):  # 4.x cannot answer in its first second.
            return despite_a_disconnection(
                lambda: self._broker.request_json(GET_RUNTIME_INFO)["table"])
        return None

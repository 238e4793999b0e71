"""One release of RocketMQ, and clusters of it."""

import base64
import fcntl
import functools
import itertools
import re

from .client import BrokerClient, RequestFailed
from .jvm import PROJECT, Jvm, Tools, wait_until
from .servers import Broker, NameServer, Proxy

RELEASES = (PROJECT / "releases.txt").read_text().split()
GET_ROUTE, GET_CLUSTER_INFO = 105, 106


class Release:
    """Owns a name server and a JVM of tools, started at first use and shared by its clusters."""

    def __init__(self, version, directory):
        self.version = version
        self.number = tuple(int(part) for part in version.split("."))
        self.jvm = Jvm(version)
        self._directory = directory
        self._serial = itertools.count()
        self._servers = []
        self._archive_classes()

    def new_home(self, role):
        return self._directory / f"{role}-{next(self._serial)}"

    def cluster(self, *stores, conf=None, options=(), files=None, namesrv=None, client=None,
                clock=None):
        """Starts a broker on each store, named broker-a, broker-b... Use it in a `with`.

        `conf` is added to broker.conf, `options` go to the JVM, and `files` (path: text) are
        written under ROCKETMQ_HOME. `client` may hold `accessKey`, `secretKey`, `tls` and `trace`.
        The brokers follow `clock`, if there is one. Raises DidNotStart if a broker exits instead.
        """
        namesrv = namesrv or self.namesrv
        brokers = [
            ClusterBroker(self.jvm, self.new_home("broker"), store, f"broker-{letter}", namesrv,
                          conf or {}, options, files, clock and clock.environment)
            for letter, store in zip("abcdefgh", stores)]
        return Cluster(self, namesrv, brokers, client or {})

    def new_namesrv(self, conf=None, options=()):
        """A name server that a test may kill."""
        self._servers.append(NameServer(self.jvm, self.new_home("namesrv"), conf or {}, options))
        return self._servers[-1].start()

    def proxy(self, namesrv):
        """5.x. It remembers a missing topic or broker, so start it after they exist."""
        return Proxy(self.version, self.new_home("proxy"), namesrv)

    @functools.cached_property
    def namesrv(self):
        return self.new_namesrv()

    @functools.cached_property
    def _tools(self):
        return Tools(self.jvm, self.new_home("tools"))

    def call(self, method, /, **arguments):
        """Calls `Class.method` among the Java tools. Raises ToolError if it throws."""
        return self._tools.call(method, **arguments)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.kill()
        if "_tools" in vars(self):
            self._tools.close()

    def _archive_classes(self):
        """Once per checkout, learns from one broker which classes to archive."""
        class_list = self.jvm.target / "classes.list"
        with (self.jvm.target / "classpath").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.jvm.class_archive.exists():
                options = [f"-XX:DumpLoadedClassList={class_list}"]
                with self.cluster(self.new_home("store"), options=options) as cluster:
                    cluster.broker.send([{"topic": "training", "body": "x"}])
                    cluster.broker.stop()
                self.jvm.archive_classes(class_list)


class ClusterBroker(Broker, BrokerClient):
    """A broker, with the client's calls as its methods."""

    call = None
    # With DLedger it first registers as a follower, under an id other than 0.
    REGISTERED_ID = "0"

    def await_start(self):
        super().await_start()
        entry = re.compile(rf'\b{self.REGISTERED_ID}"?:"{re.escape(self.address)}"')
        wait_until(lambda: entry.search(self.ask_namesrv(GET_CLUSTER_INFO)),
                   f"{self.name} to register")

    def await_route(self, topic):
        wait_until(lambda: self.address in self.ask_namesrv(GET_ROUTE, topic=topic),
                   f"a route to {topic}")

    def await_dispatch(self):
        wait_until(self.has_dispatched, f"{self.name} to dispatch")

    def kill(self):
        was_running = self.running
        super().kill()
        if was_running and self.namesrv.running:
            self.await_unregistration()

    def await_unregistration(self):
        """Or the next cluster would be handed this one's routes."""
        wait_until(lambda: self.address not in self.ask_namesrv(GET_CLUSTER_INFO),
                   f"the name server to forget {self.name}")

    def ask_namesrv(self, code, **fields):
        try:
            response = self.request(code, fields, address=self.namesrv.address)
        except RequestFailed:
            return ""
        return base64.b64decode(response["bodyBase64"]).decode()


class Cluster:
    """Running brokers. Leaving the `with` kills those that still run."""

    def __init__(self, release, namesrv, brokers, client):
        self.namesrv = namesrv
        self.brokers = brokers
        self.broker = brokers[0]
        self._call = functools.partial(release.call, client=self.broker.home.name)
        self._call("Client.open", namesrv=namesrv.address, **{"tls": False, **client})
        try:
            for broker in brokers:
                broker.call = self._call
                broker.launch()
            for broker in brokers:
                broker.await_start()
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for broker in self.brokers:
            broker.kill()
        self._call("Client.close")

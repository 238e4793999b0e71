"""Stock name servers and brokers, each in a process of its own."""

import itertools
import json
import os
import signal
import subprocess
from pathlib import Path

from .jvm import Jvm, wait_until

# For a store that does not exist yet. The default files are a gigabyte each.
SMALL_FILES = {
    "mappedFileSizeCommitLog": 8 << 20, "mappedFileSizeConsumeQueue": 200_000,
    "maxHashSlotNum": 10_000, "maxIndexNum": 40_000,
}

# None of these changes what is stored or how it is recovered.
BROKER_DEFAULTS = {
    "waitTimeMillsInSendQueue": 60_000, "waitTimeMillsInPullQueue": 60_000,
    "osPageCacheBusyTimeOutMills": 60_000, "registerBrokerTimeoutMills": 60_000,
    "diskMaxUsedSpaceRatio": 95, "cleanFileForciblyEnable": False, "fileReservedTime": 1_000_000,
    "timerWheelEnable": False, "enablePropertyFilter": True,
}


class DidNotStart(Exception):
    """The server exited before it served; the text ends with its log."""


def use_ports_of(worker):
    """Each worker has a range of its own, below the ephemeral ports."""
    global _ports
    # A broker on port P also takes P - 2 and P + 1.
    _ports = itertools.count(10901 + 2500 * worker, 5)


use_ports_of(int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]))


def free_port():
    return next(_ports)


def is_dledger(conf):
    return str(conf.get("enableDLegerCommitLog")).lower() == "true"


def read_conf(path):
    """A broker.conf as a dict, with relative store paths taken from the file's directory."""
    path = Path(path).resolve()
    lines = (line.strip() for line in path.read_text().splitlines())
    pairs = (line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))
    conf = {key.strip(): value.strip() for key, value in pairs}
    for key in conf.keys() & {"storePathRootDir", "storePathCommitLog"}:
        conf[key] = ",".join(str(path.parent / part) for part in conf[key].split(",") if part)
    return conf


def conf_text(conf):
    return "".join(f"{key}={str(value).lower() if isinstance(value, bool) else value}\n"
                   for key, value in conf.items())


def store_conf(store):
    """The settings that came with a store: mqstore's own, or the broker.conf beside a fixture."""
    for path in (store / "mqstore" / "broker.conf", store.parent / "broker.conf"):
        if path.exists():
            return read_conf(path)
    return {} if (store / "commitlog").exists() else dict(SMALL_FILES)


class Server:
    CONF_OPTION, STARTED = "-c", b"boot success"

    def __init__(self, jvm, home, conf, options=(), files=None, environment=None):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.home = home
        self.conf = {**conf, "listenPort": self.port, "bindAddress": "127.0.0.1"}
        # Left on, TLS costs every start a new RSA key.
        self.options = ["-Dtls.server.mode=disabled", *options]
        self.process = None
        self._jvm = jvm
        self._environment = environment
        home.mkdir(parents=True)
        for name, text in (files or {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)

    def start(self):
        """Starts the server, or starts it again on the same port. Raises DidNotStart."""
        self.launch()
        self.await_start()
        return self

    def write_conf(self):
        path = self.home / "server.conf"
        path.write_text(conf_text(self.conf))
        return path

    def launch(self):
        self.write_conf()
        with (self.home / "output.log").open("w") as output:
            self.process = self._jvm.start(
                self.home, self.MAIN, self.CONF_OPTION, "server.conf", options=self.options,
                env=self._environment, stdin=subprocess.DEVNULL, stdout=output,
                stderr=subprocess.STDOUT)

    def await_start(self):
        output = self.home / "output.log"
        wait_until(lambda: not self.running or self.STARTED in output.read_bytes(),
                   f"the server in {self.home} to start")
        if not self.running:
            raise DidNotStart(f"exit status {self.process.returncode}\n{self.log()[-6000:]}")

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def log(self):
        """What the server logged in all its runs, then what it printed in the last."""
        paths = (self.home / "rocketmq.log", self.home / "output.log")
        return "".join(path.read_text(errors="replace") for path in paths if path.exists())

    def stop(self):
        """A clean shutdown. It sleeps for seconds, so prefer kill() when the store is done with."""
        self.process.terminate()
        self.process.wait(120)

    def kill(self):
        if self.running:
            self.process.kill()
            self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


class NameServer(Server):
    MAIN = "org.apache.rocketmq.namesrv.NamesrvStartup"


class Controller(Server):
    """5.x: a controller that is a Raft group of one."""

    MAIN = "org.apache.rocketmq.controller.ControllerStartup"

    def __init__(self, jvm, home):
        super().__init__(jvm, home, {
            "controllerDLegerGroup": "controller", "controllerDLegerSelfId": "n0",
            "controllerStorePath": home / "raft", "mappedFileSize": 1 << 20})
        self.conf["controllerDLegerPeers"] = f"n0-{self.address}"


class Proxy(Server):
    """5.x: a proxy in cluster mode. `address` is its remoting port. Use it in a `with`."""

    MAIN = "org.apache.rocketmq.proxy.ProxyStartup"
    CONF_OPTION, STARTED = "-pc", b"startup successfully"

    def __init__(self, version, home, namesrv):
        super().__init__(Jvm(version, "proxy-classpath", "proxy.jsa"), home, {})
        self.conf = {
            "namesrvAddr": namesrv.address, "rocketMQClusterName": "DefaultCluster",
            "localServeAddr": "127.0.0.1", "remotingAccessAddr": "127.0.0.1",
            "remotingListenPort": self.port, "grpcServerPort": self.port + 1}

    def write_conf(self):
        (self.home / "server.conf").write_text(json.dumps(self.conf))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Broker(Server):
    MAIN = "org.apache.rocketmq.broker.BrokerStartup"

    def __init__(self, jvm, home, store, name, namesrv, conf, options, files, environment):
        self.store = Path(store).resolve()
        self.name = name
        self.namesrv = namesrv
        placed = {
            "brokerName": name, "storePathRootDir": self.store, "namesrvAddr": namesrv.address,
            "brokerIP1": "127.0.0.1", "brokerIP2": "127.0.0.1",
        }
        settings = {**BROKER_DEFAULTS, **store_conf(self.store), **placed, **conf}
        super().__init__(jvm, home, settings, options, files, environment)
        self.conf["haListenPort"] = self.port + 1
        if is_dledger(self.conf):
            self.conf["dLegerPeers"] = f"{self.conf['dLegerSelfId']}-127.0.0.1:{self.port + 2}"

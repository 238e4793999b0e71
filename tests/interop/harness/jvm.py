"""Starts JVMs, and only where they can reach nothing but loopback."""

import contextlib
import json
import socket
import subprocess
import threading
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent

# These JVMs live for seconds, so start-up cost is all that counts.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms128m", "-Xmx1g"]
QUICK_START += ["-XX:-UsePerfData"]

# 4.x does not start without a logging file of its own; 5.x is pointed at the same one.
LOGGING = """<configuration>
  <appender name="out" class="{prefix}ch.qos.logback.core.FileAppender">
    <file>${{user.home}}/rocketmq.log</file>
    <encoder><pattern>%d %p %t %m%n</pattern></encoder>
  </appender>
  <root level="${{interop.logLevel:-INFO}}"><appender-ref ref="out"/></root>
</configuration>
"""


def require_loopback_only():
    others = [name for _, name in socket.if_nameindex() if name != "lo"]
    if others:
        raise RuntimeError(
            f"refusing to start RocketMQ where it could use {', '.join(others)}: "
            "run ./dev interop, which makes a network namespace with only loopback")


def wait_until(condition, what, seconds=120, interval=0.05):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(interval)
    return value


class Jvm:
    """The jars of one release, and our tools compiled against them."""

    def __init__(self, version, classpath="classpath", class_archive="classes.jsa"):
        self.version = version
        self.target = PROJECT / "target" / version
        self.jars = (self.target / classpath).read_text().strip()
        self.class_archive = self.target / class_archive

    def start(self, home, main, *arguments, options=(), quick=True, **popen):
        """Starts `main` with `home` for its logs. It dies with the thread that started it."""
        require_loopback_only()
        command = ["setpriv", "--pdeathsig", "KILL", "java", *self._furnish(home)]
        for package in ("java.nio", "sun.nio.ch", "jdk.internal.ref"):
            command.append(f"--add-opens=java.base/{package}=ALL-UNNAMED")
        if quick:
            command += QUICK_START
            if self.class_archive.exists():
                command.append(f"-XX:SharedArchiveFile={self.class_archive}")
        command += [*options, "-cp", f"{self.jars}:{self.target / 'classes'}", main]
        return subprocess.Popen(command + [str(word) for word in arguments], cwd=home, **popen)

    def archive_classes(self, class_list):
        """Saves the listed classes parsed and verified, which halves the cost of a start."""
        draft = class_list.with_suffix(".jsa")
        subprocess.run(
            ["java", "-Xshare:dump", "-XX:+UseSerialGC", f"-XX:SharedClassListFile={class_list}",
             f"-XX:SharedArchiveFile={draft}", "-cp", self.jars],
            check=True, stdout=subprocess.DEVNULL)
        draft.replace(self.class_archive)

    def _furnish(self, home):
        conf = home / "conf"
        conf.mkdir(parents=True, exist_ok=True)
        prefix = "" if self.version.startswith("4.") else "org.apache.rocketmq.logging."
        for role in ("broker", "namesrv"):
            (conf / f"logback_{role}.xml").write_text(LOGGING.format(prefix=prefix))
        (conf / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        return [
            f"-Duser.home={home}", f"-Drocketmq.home.dir={home}", f"-Djava.io.tmpdir={home}",
            f"-Djdk.net.hosts.file={conf / 'hosts'}", "-Dfile.encoding=UTF-8",
            f"-Drmq.logback.configurationFile={conf / 'logback_broker.xml'}",
            f"-Dlogback.configurationFile={conf / 'logback_broker.xml'}",
            "-Xlog:disable", "-Xlog:all=warning:stderr",
        ]


class ToolError(Exception):
    """A Java tool threw; the text is the exception's class and message."""


class Tools:
    """The Python end of ToolServer.java."""

    def __init__(self, jvm, home, options=(), environment=None):
        home.mkdir(parents=True)
        self._log = home / "stderr.log"
        self._turn = threading.Lock()
        with self._log.open("w") as log:
            self._process = jvm.start(home, "interop.ToolServer", stderr=log, encoding="utf-8",
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      options=options, env=environment)

    def call(self, method, /, **arguments):
        given = {name: value for name, value in arguments.items() if value is not None}
        with self._turn:
            print(json.dumps({"call": method, **given}, default=str),
                  file=self._process.stdin, flush=True)
            line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"the JVM died in {method}:\n{self._log.read_text()[-4000:]}")
        answer = json.loads(line)
        if "error" in answer:
            raise ToolError(answer["error"])
        return answer.get("result")

    def kill(self):
        """Any thread may call this. A call that is waiting then fails."""
        self._process.kill()

    def close(self):
        self.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()

"""The replicas of one broker name: master and slaves, a DLedger group, or controller mode."""

import base64
import functools
import json
import os
import re

from .client import RequestFailed
from .jvm import ToolError, wait_until
from .release import GET_CLUSTER_INFO, ClusterBroker
from .servers import Controller, conf_text

GET_CONTROLLER_STATE, GET_SYNC_STATE = 1005, 1006
NAME = "broker-a"

# A busy machine must not look like a dead replica. A killed one is noticed by its closed socket.
PATIENT = {
    "syncFlushTimeout": 25_000, "slaveTimeout": 25_000, "haHousekeepingInterval": 600_000,
    "haMaxTimeSlaveNotCatchup": 600_000, "controllerHeartBeatTimeoutMills": 600_000,
    "sendHeartbeatTimeoutMillis": 30_000,
}
PROMPT = {"haSendHeartbeatInterval": 500, "flushConsumerOffsetInterval": 1000,
          "flushDelayOffsetInterval": 1000, "syncBrokerMetadataPeriod": 1000,
          "checkSyncStateSetPeriod": 1000, "syncControllerMetadataPeriod": 1000}


class Replica(ClusterBroker):
    REGISTERED_ID = r"\d+"

    def pause(self):
        """Not while a table is half saved, which would be harm that the test did not choose."""
        def is_paused():
            super(Replica, self).pause()
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if is_saving := self._is_saving():
                self.resume()
            return not is_saving
        wait_until(is_paused, f"{self.store} to have whole tables")

    def kill(self):
        if self.running:
            self.pause()
        super().kill()

    def _is_saving(self):
        backups = [*self.store.glob("config/*Offset.json.bak"),
                   *self.store.glob("dledger-*/checkpoint.bak")]
        return any(not path.exists() or path.stat().st_size == 0
                   for backup in backups for path in (backup, backup.with_suffix("")))


class Group:
    """Brokers of one name. None runs until `start`. Leaving the `with` kills those that run.

    `acknowledged` has each message for which `send` got SEND_OK, with its receipt, by msgId.
    """

    def __init__(self, release, stores, conf, clock=None):
        self.members = []
        self.acknowledged = {}
        self._release = release
        self._conf = conf
        self._environment = clock and clock.environment
        self._call = functools.partial(release.call, client=release.new_home("client").name)
        self._open_client()
        for store in stores:
            self.add(store)

    def role(self, number):
        """The settings that make a broker the member with this number."""
        raise NotImplementedError

    def add(self, store):
        conf = {**PATIENT, **PROMPT, "slaveReadEnable": True, **self._conf,
                **self.role(len(self.members))}
        member = Replica(self._release.jvm, self._release.new_home("broker"), store, NAME,
                         self._release.namesrv, conf, (), None, self._environment)
        member.call = self._call
        self.members.append(member)
        return member

    def conf_text(self, member):
        """The member's broker.conf, less addresses, paths and the harness's own settings."""
        return conf_text({"brokerName": NAME, **self._conf,
                          **self.role(self.members.index(member))})

    def start(self, *members):
        """Starts these, or all, side by side."""
        for member in members or self.members:
            member.launch()
        for member in members or self.members:
            member.await_start()

    def kill(self):
        """SIGKILL for all at nearly the same moment, so that none reacts to another's end."""
        running = [member for member in self.members if member.running]
        for member in running:
            member.pause()
        for member in running:
            member.process.kill()
        for member in running:
            member.process.wait()
            member.await_unregistration()

    @property
    def master(self):
        """The running member that the name server gives to producers. Waits for there to be one."""
        def registered():
            routes = self.members[0].ask_namesrv(GET_CLUSTER_INFO)
            return next((member for member in self.members if member.running
                         and re.search(rf'\b0"?:"{re.escape(member.address)}"', routes)), None)
        return wait_until(registered, "a master")

    def master_first(self):
        """The members that run."""
        master = self.master
        return [master, *(one for one in self.members if one.running and one is not master)]

    def send_once(self, message, master):
        """Returns whether it was acknowledged."""
        try:
            receipt, = master.send([message], await_dispatch=False)
        except ToolError:
            return False
        if receipt["status"] == "SEND_OK":
            self.acknowledged[message["msgId"]] = message, receipt
        return receipt["status"] == "SEND_OK"

    def send(self, messages):
        """Sends each until it is acknowledged. As with any producer, a retry may store it twice."""
        master = self.master
        for message in messages:
            if not self.send_once(message, master):
                wait_until(lambda: self.send_once(message, self.find_master_again()),
                           f"an acknowledgement of {message}", interval=0.5)
                master = self.master

    def find_master_again(self):
        """Makes the producer forget its routes, which it otherwise keeps for half a minute."""
        master = self.master
        self._call("Client.close")
        self._open_client()
        return master

    def _open_client(self):
        self._call("Client.open", namesrv=self._release.namesrv.address, tls=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._call("Client.close")


class MasterAndSlaves(Group):
    """The first store is a SYNC_MASTER's, so an acknowledged message has reached a slave."""

    def role(self, number):
        # In 5.x the role alone does not make the master wait. 4.x ignores the two counts.
        return {"brokerId": number, "brokerRole": "SLAVE" if number else "SYNC_MASTER",
                "totalReplicas": 2, "inSyncReplicas": 2}

    def start(self, *members):
        """The master is first, since a slave learns its master's address as it registers."""
        members = members or self.members
        if self.members[0] in members:
            super().start(self.members[0])
        if slaves := [member for member in members if member is not self.members[0]]:
            super().start(*slaves)


class DLedgerGroup(Group):
    """The stores are those of n0, n1 and so on. A majority has each acknowledged message."""

    def __init__(self, release, stores, conf):
        super().__init__(release, stores, conf)
        peers = ";".join(member.conf["dLegerPeers"] for member in self.members)
        for member in self.members:
            member.conf["dLegerPeers"] = peers

    def role(self, number):
        return {"enableDLegerCommitLog": True, "dLegerGroup": NAME, "dLegerSelfId": f"n{number}"}


class ControllerGroup(Group):
    """5.x, with a controller of its own. The sync state set has each acknowledged message."""

    def __init__(self, release, stores, conf):
        self.controller = Controller(release.jvm, release.new_home("controller"))
        super().__init__(release, stores, conf)

    def role(self, number):
        return {"enableControllerMode": True, "allAckInSyncStateSet": True}

    def add(self, store):
        member = super().add(store)
        member.conf["controllerAddr"] = self.controller.address
        return member

    def start(self, *members):
        if not self.controller.running:
            self.controller.start()
            wait_until(lambda: self._ask_controller(GET_CONTROLLER_STATE).get("fields", {}).get(
                "isLeader") == "true", "the controller to elect itself")
        super().start(*members)

    def await_sync_state_set(self, *members):
        """Waits until these, and no others, are the replicas that the controller may elect."""
        def in_sync():
            response = self._ask_controller(GET_SYNC_STATE, json.dumps([NAME]))
            state = json.loads(base64.b64decode(response.get("bodyBase64", "")) or "{}")
            replicas = state.get("replicasInfoTable", {}).get(NAME, {}).get("inSyncReplicas", [])
            return {replica["brokerAddress"] for replica in replicas}
        wait_until(lambda: in_sync() == {member.address for member in members},
                   "the sync state set")

    def _ask_controller(self, code, body=None):
        try:
            return self.members[0].request(code, body=body, address=self.controller.address)
        except (RequestFailed, ToolError):
            return {}

    def __exit__(self, *_):
        super().__exit__()
        self.controller.kill()

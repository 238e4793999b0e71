"""The harness must itself be able to say no."""

import socket

import pytest

from harness import RELEASES, DidNotStart, jvm


def test_rocketmq_is_not_started_beside_another_interface(monkeypatch, tmp_path):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    with pytest.raises(RuntimeError, match="refusing to start RocketMQ.*eth0"):
        jvm.Jvm(RELEASES[0]).start(tmp_path, "interop.ToolServer")


def test_a_broker_that_rejects_its_store_is_reported(rocketmq, tmp_path):
    (tmp_path / "commitlog").mkdir()
    (tmp_path / "commitlog" / ("0" * 20)).write_bytes(b"too short")
    with pytest.raises(DidNotStart, match="length not matched"):
        rocketmq.cluster(tmp_path)

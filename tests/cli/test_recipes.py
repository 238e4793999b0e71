"""Runs the examples of docs/recipes.md."""
import os
import re
import subprocess
from pathlib import Path

from support import MQSTORE, PROJECT, mqstore

PAGE = (PROJECT / "docs/recipes.md").read_text()


def test_the_examples_print_what_the_page_shows(tmp_path):
    transcript = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.S))
    commands = re.findall(r"^\$ (.*)", transcript, re.M)
    assert len(commands) > 20
    (tmp_path / "testdata").symlink_to(PROJECT / "testdata")
    script = re.search(r"```sh\n(.*?)```", PAGE, re.S)[1] + "".join(
        f"cat <<'END'\n$ {command}\nEND\n{command}\n" for command in commands)
    path = f"{Path(MQSTORE).resolve().parent}:{os.environ['PATH']}"
    result = subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, timeout=120,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            env={**os.environ, "PATH": path, "TZ": "UTC", "LC_ALL": "C"})
    assert result.stdout.decode() == transcript
    assert result.returncode == 0


def test_the_mqadmin_table_names_real_options():
    rows = re.findall(r"^\| `.*\| `(\S+)([^`]*)`.*\|$", PAGE, re.M)
    assert len(rows) > 10
    for command, arguments in rows:
        known = re.findall(r"--?[a-z][a-z-]*", mqstore(command, "--help").out)
        assert set(re.findall(r" (--?[a-z-]+)", arguments)) <= set(known), command

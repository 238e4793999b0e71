"""Runs the recipes in English and Chinese, and keeps the code of translated pages the same."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import MQSTORE, PROJECT, mqstore

CODE_BLOCK = re.compile(r"```.*?```", re.S)


def read(name):
    return (PROJECT / name).read_text(encoding="utf-8")


def code_blocks(page):
    """The blocks in order, without their shell comments, which are translated."""
    return [re.sub(r"  +# .*", "", block) for block in CODE_BLOCK.findall(page)]


def inline_code(page):
    return set(re.findall(r"`([^`]+)`", CODE_BLOCK.sub("", page)))


@pytest.mark.parametrize("stem", ["README", "docs/runbook", "docs/recipes"])
def test_both_languages_show_the_same_code(stem):
    english, chinese = read(f"{stem}.md"), read(f"{stem}.zh-CN.md")
    assert code_blocks(english) == code_blocks(chinese)
    assert inline_code(english) == inline_code(chinese)


@pytest.mark.parametrize("name", ["recipes.md", "recipes.zh-CN.md"])
def test_the_examples_print_what_the_page_shows(tmp_path, name):
    page = read(f"docs/{name}")
    transcript = "".join(re.findall(r"```console\n(.*?)```", page, re.S))
    commands = re.findall(r"^\$ (.*)", transcript, re.M)
    assert len(commands) > 20
    (tmp_path / "testdata").symlink_to(PROJECT / "testdata")
    script = re.search(r"```sh\n(.*?)```", page, re.S)[1] + "".join(
        f"cat <<'END'\n$ {command}\nEND\n{command}\n" for command in commands)
    path = f"{Path(MQSTORE).resolve().parent}:{os.environ['PATH']}"
    result = subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, timeout=120,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            env={**os.environ, "PATH": path, "TZ": "UTC", "LC_ALL": "C"})
    assert result.stdout.decode() == transcript
    assert result.returncode == 0


def test_the_mqadmin_table_names_real_options():
    rows = re.findall(r"^\| `.*\| `(\S+)([^`]*)`.*\|$", read("docs/recipes.md"), re.M)
    assert len(rows) > 10
    for command, arguments in rows:
        known = re.findall(r"--?[a-z][a-z-]*", mqstore(command, "--help").out)
        assert set(re.findall(r" (--?[a-z-]+)", arguments)) <= set(known), command

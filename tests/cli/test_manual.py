"""The manual, --help and completion say the same as the program."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import MQSTORE, PROJECT, Fixture, mqstore

COMMANDS = re.findall(r"^  ([a-z-]+) ", mqstore("--help").out.split("Options:")[0], re.M)
ON_PATH = {**os.environ, "PATH": f"{Path(MQSTORE).parent}:{os.environ['PATH']}"}


def test_every_command_has_a_page_and_the_overview_names_it():
    pages = {page.name[len("mqstore-"):-len(".1.scd")]
             for page in (PROJECT / "man").glob("mqstore-*.1.scd")}
    page = (PROJECT / "man/mqstore.1.scd").read_text()
    overview = re.findall(r"^(?:\[\[|\| ) \*([a-z-]+)\*$", page, re.M)
    assert set(COMMANDS) == pages == set(overview)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_defines_exactly_the_options_of_help(command):
    text = mqstore(command, "--help").out
    offered = {name for names in re.findall(r"^  (-\S+)", text, re.M) for name in names.split(",")}
    page = (PROJECT / f"man/mqstore-{command}.1.scd").read_text()
    # A term is a paragraph that starts with an option and is followed by an indented line.
    terms = re.findall(r"(?<=\n\n)\*-.*\n(?:[^\t\n].*\n)*(?=\t)", page)
    defined = set(re.findall(r"\*(--?[a-z][a-z-]*)\*", "".join(terms)))
    assert defined - {"-h", "--help"} == offered - {"-h", "--help"}
    assert f"mqstore {command}" in text.split("Examples:")[1] and "# EXAMPLES" in page


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_the_readme_lists_every_command(readme):
    page = (PROJECT / readme).read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `([a-z-]+)` \|", page, re.M)) == set(COMMANDS)


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_the_transcript_in_the_readme_is_what_happens(tmp_path, readme):
    """Each `$` line is run, and must print the lines below it; `...` stands for any."""
    fixture = Fixture("broker-4.9.8", tmp_path)
    page = (PROJECT / readme).read_text(encoding="utf-8")
    transcript = "".join(re.findall(r"```console\n(.*?)```", page, re.S))
    assert transcript
    for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]:
        command, *lines = step.splitlines()
        printed = subprocess.run(["bash", "-c", command], cwd=fixture.root, env=ON_PATH,
                                 text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
        pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n"
                          for line in lines)
        assert re.fullmatch(pattern, printed), f"$ {command}\n{printed}"


def test_the_demo_runs():
    subprocess.run([PROJECT / "examples/demo.sh", PROJECT / "testdata/broker-4.9.8.tar.zst"],
                   env=ON_PATH, check=True)


def test_the_version_is_the_projects():
    [version] = re.findall(r"mqstore VERSION (\S+)", (PROJECT / "CMakeLists.txt").read_text())
    assert mqstore("--version").out == f"mqstore {version}\n"


BASH = """source completion/mqstore.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
_mqstore "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
ZSH = """words=("$@"); CURRENT=$#; PREFIX=$words[-1]
compadd() { print -- ${(M)${${(P)2}%%:*}:#$PREFIX*} }; _describe() { compadd "$@" }
source completion/_mqstore"""


@pytest.mark.parametrize("shell, script", [("bash", BASH), ("zsh", ZSH)], ids=["bash", "zsh"])
@pytest.mark.parametrize("typed, offered", [
    (["dump"], ["dump", "dump-cq"]), (["append", "--in"], ["--input", "--index-slots",
                                                           "--index-entries"]),
    (["append", "--compress", "z"], ["zlib", "zstd"]),
    (["dump", "STORE", "-t", "ord"], ["orders"]), (["trace", "STORE", "-g", "bil"], ["billing"]),
    (["trim", "STORE", "--ignore-topic", "ord"], ["orders"]),
    (["repair", "STORE", "--restore-topic", "ord"], ["orders"]),
    (["dump", "STORE", "--topic", "TBW"], ["TBW102"])])
def test_completion(unpack, shell, script, typed, offered):
    typed = [unpack("broker-4.9.8").store if word == "STORE" else word for word in typed]
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    result = subprocess.run([shell, "-c", script, shell, MQSTORE, *typed], cwd=PROJECT, text=True,
                            capture_output=True, check=True)
    assert result.stdout.split() == offered

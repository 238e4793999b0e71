"""The program stands on the public API, includes point one way, and the soname fits the layouts."""
import re
import subprocess
from pathlib import Path

import pytest

import public_types
from support import MQSTORE, PROJECT

# Low to high. A folder may include those on its own level and below.
LEVELS = ["io", "runtime", "rocks", "input", "layout", "log", "queue", "index", "config",
          "reconcile", "timer", "journal", "session", "dispatch", "search pending",
          "export", "consume inspect", "trace", "verify", "repair", "resync", "write",
          "copy trim erase", "producer", "replay"]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders.split()}
LIBRARIES = Path(MQSTORE).parents[1] / "lib"


def includes(folder):
    """(file, header) for each include below `folder`."""
    found = [(str(path.relative_to(PROJECT)), header)
             for path in sorted((PROJECT / folder).rglob("*.[ch]pp"))
             for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text(), re.M)]
    assert found
    return found


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_program_includes_no_private_header_of_libstore():
    assert [header for _, header in includes("cli") if "libstore/" in header] == [
        "libstore/replay/entry_points.hpp"]  # Only pointers to public functions.


def test_no_include_hides_its_folder_behind_a_relative_path():
    pairs = includes("cli") + includes("libstore") + includes("formats")
    assert [pair for pair in pairs if pair[1].startswith(".")] == []


@pytest.mark.parametrize("folder, above", [("formats", ("libstore/", "cli/", "tests/")),
                                           ("libstore", ("cli/", "tests/"))])
def test_a_layer_includes_nothing_above_it(folder, above):
    assert [pair for pair in includes(folder) if pair[1].startswith(above)] == []


def test_includes_between_the_folders_of_libstore_point_downwards():
    wrong = []
    for file, header in includes("libstore"):
        if header.startswith("libstore/"):
            source, target = file.split("/")[1], header.split("/")[1]
            if LEVEL_OF[target] > LEVEL_OF[source]:
                wrong.append((file, header))
    assert wrong == []


def test_public_headers_include_only_each_other_and_the_standard_library():
    pairs = includes("libstore/include") + includes("formats/include")
    assert [pair for pair in pairs if not re.fullmatch(r"mqstore/\w+\.hpp|\w+", pair[1])] == []


def test_the_program_links_only_the_store_library_and_by_its_soname():
    needed = re.findall(r"NEEDED +(libmqstore\S*)", output_of("objdump", "-p", MQSTORE))
    assert needed == [f"libmqstore.so.{public_types.SOVERSION}"]


def test_no_function_is_exported_by_both_libraries():
    def exported(name):
        symbols = output_of("nm", "--dynamic", "--demangle", "--defined-only", LIBRARIES / name)
        return set(re.findall(r" T (mqstore::.*)", symbols))
    store, producer = exported("libmqstore.so"), exported("libmqstore_producer.so")
    assert store and producer and store & producer == set()


def test_public_types_have_the_layout_that_the_soname_stands_for():
    listed, declared = public_types.listed(), public_types.declared()
    assert public_types.changed(listed, declared) == [], \
        "raise soversion in libstore/CMakeLists.txt, and run tests/cli/public_types.py"
    assert listed == declared, "run tests/cli/public_types.py to list what is new"


@pytest.mark.parametrize("soversion", range(1, int(public_types.SOVERSION)))
def test_every_field_and_enum_value_of_an_earlier_soname_keeps_its_name_type_and_place(soversion):
    earlier = public_types.listed(PROJECT / f"tests/api/layout.{soversion}.txt")
    declared = public_types.declared()
    assert earlier
    assert {name: declared.get(name, [])[:len(old)] for name, old in earlier.items()} == earlier


HEADER = """namespace n {
using Id = int;
struct A : Base {
  enum class Kind { one, two };
  int a = 0, b = 1;  // A comment.
  std::function<void(int)> on_event;
  long wait{30};
  int sum(int c = {}) const { return a + b + c; }
};
}"""


@pytest.mark.parametrize("old, new, changed", [
    ("long wait{30};", "long wait{30}; bool last;", ["struct A"]),
    ("};\n}", "bool after_function; };\n}", ["struct A"]),
    ("a = 0, b = 1", "b = 1, a = 0", ["struct A"]),
    ("long wait", "int wait", ["struct A"]),
    ("void(int)", "void(long)", ["struct A"]),
    (" : Base", "", ["struct A"]),
    ("one, two", "two, one", ["enum A::Kind"]),
    ("Id = int", "Id = long", ["using Id"]),
    ("one, two", "one, two, three", []),
    ("b = 1;  // A", "b = 2;  // Another", []),
    ("int sum(", "void reset(); int sum(", [])])
def test_what_counts_as_a_change_of_layout(old, new, changed):
    assert old in HEADER
    edited = public_types.parse(HEADER.replace(old, new))
    assert public_types.changed(public_types.parse(HEADER), edited) == changed

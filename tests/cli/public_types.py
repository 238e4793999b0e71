"""The fields of the public structs and the values of the public enums, read from the headers.

Run it to add new types and enum values to the list of the current soname. It never changes the
fields of a struct that is listed.
"""
import re

from support import PROJECT

[SOVERSION] = re.findall(r"set\(soversion (\d+)\)",
                         (PROJECT / "libstore/CMakeLists.txt").read_text())
LIST = PROJECT / f"tests/api/layout.{SOVERSION}.txt"
TYPE = re.compile(
    r"(?:template <.*> )?(struct|class|enum)(?: class)?(?: MQSTORE_API)? (\w+)( :.*)?")


def remove_nested(pattern, text):
    count = 1
    while count:
        text, count = re.subn(pattern, "", text)
    return text


def affects_layout(statement):
    """True for a field, a type alias and a virtual function."""
    if re.search(r"^(static|friend|struct \w+$)|\boperator\b", statement):
        return False
    return "virtual" in statement or "(" not in remove_nested(r"<[^<>]*>", statement.split("=")[0])


def read_scope(tokens, scope, types):
    """Reads up to the scope's closing brace, and returns the statements that affect its layout."""
    members, text = [], ""
    for token in tokens:
        text = " ".join(re.sub(r"\b(public|protected|private):", "", text).split())
        if token == "}":
            return members + [text] if text else members
        if token == ";":
            if text and affects_layout(text):
                # Defaults take no room.
                members.append(text if text.startswith("using") else re.sub(r" =[^,]*", "", text))
            text = ""
        elif token != "{":
            text += token
        elif text.startswith("namespace"):
            members += read_scope(tokens, scope, types)
            text = ""
        elif found := TYPE.fullmatch(text):
            kind, name, base = found.groups()
            inner = read_scope(tokens, scope + [name], types)
            if kind == "enum":
                inner = [value.strip() for value in inner[0].split(",") if value.strip()]
            types[f"{kind} {'::'.join(scope + [name])}"] = ([base.strip()] if base else []) + inner
            text = ""
        else:
            read_scope(tokens, scope, {})
            is_function_body = not affects_layout(text) and text.count("(") == text.count(")")
            text = "" if is_function_body else text
    return members


def parse(header):
    """{"struct A::B": its members in order}. An alias outside any struct is a type of its own."""
    types = {}
    code = re.sub(r'//.*|^#.*|"[^"\n]*"', "", header, flags=re.M)
    for statement in read_scope(iter(re.split(r"([{};])", code)), [], types):
        if statement.startswith("using"):
            name, meaning = statement.split(" = ")
            types[name] = [meaning]
    return types


def declared():
    types = {}
    for header in PROJECT.glob("*/include/mqstore/*.hpp"):
        types.update(parse(header.read_text()))
    return types


def listed(path=LIST):
    blocks = path.read_text().strip().split("\n\n") if path.exists() else []
    return {name: members for name, *members in (block.split("\n  ") for block in blocks)}


def changed(old, new):
    """The types of `old` whose layout differs in `new`. An enum may gain values at its end."""
    return [name for name, members in old.items()
            if new.get(name, [None])[:len(members) if name.startswith("enum") else None] != members]


if __name__ == "__main__":
    if names := changed(listed(), declared()):
        raise SystemExit(f"raise soversion first, since these have changed: {', '.join(names)}")
    LIST.write_text("\n\n".join("\n  ".join([name, *members])
                                for name, members in sorted(declared().items())) + "\n")

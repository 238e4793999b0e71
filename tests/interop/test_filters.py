"""`dump --where` against RocketMQ's filter module, on generated expressions."""

import collections
import random
import re

from support import TINY, jsonl, mqstore

NAMES = ["a", "b", "c"]
VALUES = ["1", "01", "+1", "-1", "-0", "0", "2", "5", "1.0", "2.5", " 1", "1 ", "1e0", "2d", "5.f",
          ".5", "0x1p1", "0x10", "NaN", "-Infinity", "nan", "1e999", "1e-999", "2147483647",
          "2147483648", "-2147483648", "9007199254740993", "9223372036854775808", "１", "true",
          "TRUE", "false", "x", "axb", "it's", "订单", "-", "."]
NUMBERS = ["0", "1", "2", "5", "1L", "2147483647", "2147483648", "9007199254740993", "1.0", "2.5",
           "5.", ".5", "5e-1", "9007199254740992.0"]
STRINGS = ["'1'", "'x'", "''", "'it''s'", "'订'", "'true'", "'ax'", "'1.0'"]
NOISE = ["(", ")", "NOT", "AND", "=", "!=", "-", "+", ",", "NULL", "0.0", "010", "1e999", "'", ";",
         "9223372036854775808", "LIKE", "/* c */", "/*", "-- c\n", "IS", "IN", "a.b", "1e", "\t"]


class Expressions:
    def __init__(self, seed, substrings):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.tests = ["CONTAINS", "STARTSWITH", "endswith"] if substrings else []

    def value(self, depth):
        kind = self.random.choices(range(6), [10, 8, 2, 1, 2, 1 if depth else 0])[0]
        if kind == 4:
            return [self.pick(["-", "+", "NOT"]), *self.value(depth)]
        if kind == 5:
            return ["(", *self.condition(depth - 1), ")"]
        return [self.pick([NAMES, NUMBERS, STRINGS, ["TRUE", "false", "NULL"]][kind])]

    def condition(self, depth):
        pick, maybe_not = self.pick, self.pick([[], ["NOT"]])
        left = [pick(NAMES)] if self.random.random() < 0.7 else self.value(depth)
        forms = [
            lambda: [*left, pick(["=", "<>"]), *self.value(depth)],
            lambda: [*left, pick(["<", "<=", ">", ">="]), *self.value(depth)],
            lambda: [*left, *maybe_not, "between", *self.value(depth), "AND", *self.value(depth)],
            lambda: [*left, *maybe_not, "IN", "(", pick(STRINGS), ",", pick(STRINGS), ")"],
            lambda: pick([left, [*left, "IS", *maybe_not, "NULL"]]),
        ]
        if self.tests:
            forms.append(lambda: [*left, *maybe_not, pick(self.tests), pick(STRINGS)])
        if depth:
            forms += [lambda: [*self.condition(depth - 1), pick(["AND", "or"]),
                               *self.condition(depth - 1)],
                      lambda: [*maybe_not, "(", *self.condition(depth - 1), ")"]] * 2
        return pick(forms)()

    def one(self):
        tokens = self.condition(self.random.randrange(4))
        if self.random.random() < 0.15:
            at = self.random.randrange(len(tokens) + 1)
            tokens[at:at + self.random.randrange(2)] = [self.pick(NOISE)]
        return " ".join(tokens)


def test_generated_expressions(rocketmq, tmp_path):
    # Before 5.1.3 the substring tests are ignored text, where mqstore follows the newer grammar.
    generator = Expressions(rocketmq.version, substrings=not rocketmq.version.startswith("4."))
    properties = [{}] + [
        {name: value if name == "a" else generator.pick(VALUES) for name in names}
        for value in VALUES for names in ("abc", generator.pick(["a", "ab", "bc"]))]
    store = tmp_path / "store"
    mqstore("append", store, *TINY, stdin=jsonl(
        {"topic": "t", "body": str(n), "properties": each} for n, each in enumerate(properties)))
    expressions = sorted({generator.one() for _ in range(1000)})
    results = rocketmq.call("Filters.judge", expressions=expressions, properties=properties)

    seen = collections.Counter()
    for expression, letters in zip(expressions, results, strict=True):
        result = mqstore("dump", store, "--format", "body", "--where=" + expression, code=None)
        if letters in ("refused", "tail"):
            assert result.code == 2 and "bad SQL92 filter" in result.err, expression
            seen[letters] += 1
            continue
        assert result.code == 0, (expression, result.err)
        matched = [n for n, letter in enumerate(letters) if letter == "y"]
        assert [int(body) for body in result.out.split()] == matched, expression
        skipped = re.search(r"skipped (\d+)", result.err)
        assert (int(skipped[1]) if skipped else 0) == letters.count("e"), expression
        seen.update(set(letters))
    assert all(seen[outcome] >= 5 for outcome in ("refused", "tail", "y", "n", "e")), seen

#!/usr/bin/env python3
"""Score result rows against a data file, by the rules in docs/confidence.md.

usage: score.py DATA.jsonl RESULTS.jsonl [RESULTS.jsonl ...]

A result row is {"id", "value", "confidence", "fields", "error", "seconds", "requests",
"prompt_tokens", "completion_tokens"}. `fields` maps a field's name to its own confidence. For
act.jsonl, `value` lists the calls that ran: [{"method", "args"}]. Extraction is scored per field.
Prints one JSON line for each results file.
"""

import json
import re
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

Mark = tuple[bool, float | None]


def norm(text: str) -> str:
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", text).lower())


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def same(got: object, want: object, text: Callable[[str], str] = norm) -> bool:
    if is_number(want):
        return is_number(got) and abs(got - want) < 0.005
    if isinstance(want, str):
        return isinstance(got, str) and text(got) == text(want)
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(same(g, w, text) for g, w in zip(got, want))
    return got is want


def same_field(got: object, want: object) -> bool:
    return same(got, want, lambda s: norm(re.sub(r"(?i)^the ", "", s)))


def same_call(calls: object, want: dict) -> bool:
    if not isinstance(calls, list) or len(calls) != 1 or calls[0]["method"] != want["method"]:
        return False
    args = {name: value for name, value in calls[0]["args"].items() if value is not None}

    def bfcl(s: str) -> str:
        return re.sub(r"[ ,./\-_*^]", "", s).lower().replace("'", '"')

    return args.keys() <= want["args"].keys() and all(
        any(same(args.get(name), option, bfcl) for option in options) for name, options in want["args"].items()
    )


def marks(row: dict, result: dict) -> list[Mark]:
    want, got, confidence = row["expect"], result.get("value"), result.get("confidence")
    answered = not result.get("error")
    if "methods" in row:
        return [(answered and same_call(got, want), confidence)]
    if isinstance(want, dict):
        fields = result.get("fields") or {}
        answered = answered and isinstance(got, dict)
        return [(answered and same_field(got.get(k), v), fields.get(k, confidence)) for k, v in want.items()]
    options = want if isinstance(want, list) else [want]
    return [(answered and any(same(got, option) for option in options), confidence)]


def confidence_figures(all_marks: list[Mark]) -> dict:
    rated = [(ok, p) for ok, p in all_marks if p is not None]
    if not rated:
        return {}
    right, wrong = [p for ok, p in rated if ok], [p for ok, p in rated if not ok]
    pairs = [(r > w) + (r == w) / 2 for r in right for w in wrong]
    gaps = [abs(sum(ok - p for ok, p in rated if min(9, int(p * 10)) == bucket)) for bucket in range(10)]
    passed = [ok for ok, p in rated if p >= 0.9]
    return {
        "auroc": fmean(pairs) if pairs else None,
        "ece": sum(gaps) / len(rated),
        "passed_0.9": len(passed),
        "wrong_at_0.9": passed.count(False),
    }


def summary(rows: dict[str, dict], results: list[dict]) -> dict:
    all_marks = [mark for result in results for mark in marks(rows[result["id"]], result)]
    figures = {
        "rows": len(results),
        "answers": len(all_marks),
        "errors": sum(bool(result.get("error")) for result in results),
        "accuracy": fmean(ok for ok, _ in all_marks),
        **confidence_figures(all_marks),
    }
    for cost in ("seconds", "requests", "prompt_tokens", "completion_tokens"):
        figures[cost] = fmean(result[cost] for result in results)
    return {name: round(value, 3) if isinstance(value, float) else value for name, value in figures.items()}


def read(path: str | Path) -> list[dict]:
    return [json.loads(line) for line in Path(path).read_text().split("\n") if line]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    data = {row["id"]: row for row in read(sys.argv[1])}
    for path in sys.argv[2:]:
        print(json.dumps({"results": Path(path).name, **summary(data, read(path))}))

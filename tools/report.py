#!/usr/bin/env python3
"""Print the table of a `compare` run, and draw its reliability diagram beside the results.

usage: report.py DATA RESULTS

RESULTS holds a file WHO.FILE.jsonl for each DATA/FILE.jsonl that WHO answered.
"""

import sys
from pathlib import Path
from statistics import fmean

import score

READS = ["recall", "judge", "classify"]
FIELDS = ["extract_restaurants", "extract"]
FILES = [*READS, *FIELDS, "act"]
GROUPS = {**{file: [file] for file in FILES}, "reads": READS, "fields": FIELDS, "all": FILES}
COLUMNS = ["answers", "errors", "accuracy", "auroc", "ece", "passed_0.9", "wrong_at_0.9", "seconds", "requests", "prompt_tokens"]
CURVES = {"embedded": ("thinair, embedded", "#1f6feb"), "ollama": ("thinair, Ollama", "#2da44e"), "original": ("Python thinair", "#cf222e")}
BUCKETS = 5


def answered(results: Path, who: str, files: list[str]) -> list[dict]:
    paths = [results / f"{who}.{file}.jsonl" for file in files]
    rows = [row for path in paths for row in score.read(path)] if all(map(Path.exists, paths)) else []
    # Instructor stops at naming a call, so an act is timed up to its call.
    return [row | {"seconds": row.get("seconds_to_call", row["seconds"])} for row in rows]


def curve(marks: list[score.Mark], label: str, color: str, place: int) -> str:
    rated = [(p, ok) for ok, p in marks if p is not None]
    buckets = [[pair for pair in rated if min(BUCKETS - 1, int(pair[0] * BUCKETS)) == index] for index in range(BUCKETS)]
    points = [(fmean(p for p, _ in own) * 300, 300 - fmean(ok for _, ok in own) * 300, len(own)) for own in buckets if own]
    line = " ".join(f"{x:.0f},{y:.0f}" for x, y, _ in points)
    dots = "".join(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{count**0.5 * 0.7:.1f}"/>' for x, y, count in points)
    return f'<g fill="{color}"><polyline points="{line}" fill="none" stroke="{color}"/>{dots}<text x="10" y="{20 + 16 * place}">{label}</text></g>'


def diagram(curves: list[str]) -> str:
    ticks = "".join(
        f'<text x="{n * 60}" y="316" text-anchor="middle">{n / 5:g}</text><text x="-6" y="{304 - n * 60}" text-anchor="end">{n / 5:g}</text>'
        for n in range(6)
    )
    return "\n".join([
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-50 -15 370 360" width="460" font-family="sans-serif" font-size="12">',
        '<rect x="-50" y="-15" width="370" height="360" fill="white"/>',
        '<path d="M0 0V300H300" fill="none" stroke="black"/><path d="M0 300L300 0" stroke="gray" stroke-dasharray="4"/>',
        ticks,
        '<text x="150" y="336" text-anchor="middle">Confidence</text>',
        '<text transform="translate(-36 150) rotate(-90)" text-anchor="middle">Share that was right</text>',
        *curves,
        "</svg>\n",
    ])


def main(data: Path, results: Path) -> None:
    rows = {row["id"]: row for file in FILES for row in score.read(data / f"{file}.jsonl")}
    print("| rows | who |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for group, files in GROUPS.items():
        for who in sorted({path.name.split(".")[0] for path in results.glob("*.jsonl")}):
            if own := answered(results, who, files):
                figures = score.summary(rows, own)
                print(f"| {group} | {who} |", " | ".join(str(figures.get(column, "")) for column in COLUMNS), "|")

    def marks(who: str) -> list[score.Mark]:
        return [mark for result in answered(results, who, READS) for mark in score.marks(rows[result["id"]], result)]

    curves = [curve(marks(who), label, color, place) for place, (who, (label, color)) in enumerate(CURVES.items())]
    (results / "reliability.svg").write_text(diagram(curves))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))

"""Draws a trace as an SVG timeline, with idle time shortened: timeline.py TRACE.json > timeline.svg"""

import json
import sys
from html import escape
from typing import Any

LEFT, WIDTH, ROW, LONGEST_IDLE = 100, 780, 34, 12.0


def main(events: list[dict[str, Any]]) -> None:
    slices = sorted((each for each in events if each["ph"] == "X"), key=lambda each: each["ts"])
    idles = [each for each in slices if each["name"] == "idle"]
    names = dict(sorted((each["tid"], each["args"]["name"]) for each in events if each["ph"] == "M"))

    def busy_time(time: float) -> float:
        shares = ((min(max((time - each["ts"]) / each["dur"], 0), 1), each["dur"]) for each in idles)
        return time - sum(share * (length - LONGEST_IDLE) for share, length in shares)

    scale = WIDTH / busy_time(slices[-1]["ts"] + slices[-1]["dur"])

    def x(time: float) -> str:
        return f"{LEFT + busy_time(time) * scale:.1f}"

    def y(track: int) -> int:
        return ROW * (list(names).index(track) + 1) - 10

    size = f'width="{LEFT + WIDTH + 10}" height="{ROW * len(names) + 14}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">')
    print(f'<rect {size} fill="white"/>')
    print('<marker id="tip" markerWidth="6" markerHeight="6" refX="6" refY="3" orient="auto"><path d="M0 0L6 3L0 6z" fill="#c33"/></marker>')
    for track, name in names.items():
        print(f'<text x="8" y="{y(track) + 4}">{escape(name)}</text>')
    for each in slices:
        start, end, middle = x(each["ts"]), x(each["ts"] + each["dur"]), y(each["tid"])
        colour = "#ddd" if each in idles else "#48c"
        print(f'<path d="M{start} {middle}H{end}" stroke="{colour}" stroke-width="18"/>')
        if each in idles:
            print(f'<text x="{start}" y="{middle + 22}">{each["dur"] / 1000:.0f} ms</text>')
    starts = {each["id"]: each for each in events if each["ph"] == "s"}
    for end in (each for each in events if each["ph"] == "f"):
        start = starts[end["id"]]
        path = f'M{x(start["ts"])} {y(start["tid"])}L{x(end["ts"])} {y(end["tid"])}'
        print(f'<path d="{path}" stroke="#c33" marker-end="url(#tip)"/>')
    print("</svg>")


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as trace:
        main(json.load(trace)["traceEvents"])

"""Draws the table "Beside the peers" of `./dev bench` as an SVG chart: peers.py < OUTPUT > peers.svg"""

import math
import re
import sys
from html import escape

TITLE = "Each peer's cost as a multiple of mayfly's. Right of the dark line, mayfly costs less."
OURS = "mayfly static"
# Each peer's column, with its name, colour and mark. The marks differ for those who cannot tell the colours apart.
PEERS = {
    "Boost": ("Boost", "#0072b2", "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0"),
    "ST": ("State Threads", "#d55e00", "m-4.5-4.5h9v9h-9z"),
    "Go": ("Go", "#009e73", "m0-6l6 10.5h-12z"),
}
LEFT, WIDTH, TOP, ROW = 340, 500, 84, 22

Row = dict[str, str]


def rows_of(output: str) -> list[Row]:
    table = re.search(r"^### Beside the peers\n\n((?:\|.*\n)+)", output, re.MULTILINE)
    if not table:
        sys.exit('the input has no table "Beside the peers"')
    header, _rule, *lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table[1].splitlines())
    return [row for line in lines if (row := dict(zip(header, line))).get(OURS)]


def ratios(row: Row) -> dict[str, float]:
    figures = {column: float(row[column].replace(",", "")) for column in (OURS, *PEERS) if row.get(column)}
    return {peer: figures[peer] / figures[OURS] for peer in PEERS if peer in figures}


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'


def mark(x: float, y: float, peer: str) -> str:
    _, colour, shape = PEERS[peer]
    return f'<path d="M{x:.1f} {y:.0f}{shape}" fill="{colour}" stroke="white" stroke-width="0.7"/>'


def main(rows: list[Row]) -> None:
    powers = [math.log2(ratio) for row in rows for ratio in ratios(row).values()]
    least, most = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    bottom = TOP + ROW * len(rows)

    def x(ratio: float) -> float:
        return LEFT + WIDTH * (math.log2(ratio) - least) / (most - least)

    size = f'width="{LEFT + WIDTH + 30}" height="{bottom + 32}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#222">')
    print(f'<rect {size} rx="8" fill="white"/>')  # so that it reads the same on a dark page
    print(text(16, 26, TITLE, weight="bold"))
    for place, (peer, (name, *_)) in enumerate(PEERS.items()):
        print(mark(LEFT + 6 + 130 * place, 50, peer), text(LEFT + 18 + 130 * place, 54, name))
    for place, row in enumerate(rows):
        y = TOP + ROW * place
        if place % 2 == 0:
            print(f'<rect x="8" y="{y}" width="{LEFT + WIDTH + 14}" height="{ROW}" fill="#f1f3f5"/>')
        print(text(16, y + 15, row["workload"]), text(LEFT - 30, y + 15, f'{row[OURS]} {row["unit"]}', "end"))
    print(text(LEFT - 30, TOP - 8, "mayfly", "end", "bold"))
    for power in range(least, most + 1):
        ratio = 2.0**power
        print(f'<path d="M{x(ratio):.1f} {TOP}V{bottom}" stroke="{"#222" if power == 0 else "#ccc"}"/>')
        for y in (TOP - 8, bottom + 18):
            print(text(x(ratio), y, f"{ratio:g}x", "middle"))
    for place, row in enumerate(rows):
        for peer, ratio in ratios(row).items():
            # Each at its own height, so that equal figures do not hide each other.
            print(mark(x(ratio), TOP + ROW * place + 7 + 4 * list(PEERS).index(peer), peer))
    print("</svg>")


if __name__ == "__main__":
    main(rows_of(sys.stdin.read()))

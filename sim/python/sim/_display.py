"""A result as a terminal and a notebook show it."""

import html
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_MOST_ROWS = 30


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def figure(key: str, value: Any) -> str:
    """The end of a field's name tells its unit."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return " ".join(figure(key, item) for item in value)
    if not isinstance(value, int | float):
        return str(value)
    if key.endswith("_bytes"):
        return f"{_number(value / 2**30)} GiB"
    if key == "total_time_s":
        return f"{_number(value / 3600)} h"
    if key.endswith("_s"):
        return f"{_number(value)} s"
    if key.endswith(("_share", "_error", "mfu")):
        return f"{value:.1%}"
    return str(value) if isinstance(value, int) else _number(value)


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    @staticmethod
    def of(records: Sequence[Mapping[str, Any]], *keys: str) -> "Table":
        """The headings are the fields' own names, so that a reader sees how to index the result."""
        shown = [key for key in keys if any(record.get(key) is not None for record in records)]
        return Table(shown, [[figure(key, record.get(key)) for key in shown] for record in records])


class Display(NamedTuple):
    """The first line is the answer."""

    lines: Sequence[str]
    table: Table

    def _cut(self) -> list[str]:
        hidden = len(self.table.rows) - _MOST_ROWS
        return [f"... and {hidden:,} more rows"] if hidden > 0 else []

    def text(self) -> str:
        rows = [self.table.headings, *self.table.rows[:_MOST_ROWS]] if self.table.rows else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*self.lines, *([""] if lines else []), *lines, *self._cut()])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        answer, *rest = (html.escape(line) for line in self.lines)
        body = "".join(row("td", cells) for cells in self.table.rows[:_MOST_ROWS])
        table = f"<table><thead>{row('th', self.table.headings)}</thead><tbody>{body}</tbody></table>" if body else ""
        return f"<div><p>{'<br>'.join([f'<b>{answer}</b>', *rest])}</p>{table}{''.join(self._cut())}</div>"

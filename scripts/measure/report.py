"""Figures beside their budgets, for the terminal and for docs/internals/performance.md."""

import re
import tomllib
from pathlib import Path

from servers import ROOT

BUDGETS = tomllib.loads(Path(__file__).with_name("budgets.toml").read_text())
PAGE = ROOT / "docs/internals/performance.md"


class Report:
    """The figures for one table of budgets.toml."""

    def __init__(self, table: str) -> None:
        self.table, self.rows = table, BUDGETS[table]
        self.figures: dict[str, float] = {}

    def show(self, name: str, value: float) -> str:
        return str(self.rows[name].get("form", "{:,.0f} bytes").format(value))

    def add(self, name: str, value: float) -> None:
        row = self.rows[name]
        self.figures[name] = value
        limits = ", ".join(f"{key} {self.show(name, row[key])}" for key in ("budget", "ceiling") if key in row)
        verdict = "  OVER" if name in self.excesses() else "  over budget" if value > row["budget"] else ""
        print(f"{row['title']:<52} {self.show(name, value):>16}  ({limits}){verdict}", flush=True)

    def excesses(self) -> list[str]:
        limit = {name: row.get("ceiling", row["budget"]) for name, row in self.rows.items()}
        return [name for name, value in self.figures.items() if value > limit[name]]

    def write(self, caption: str) -> None:
        """Replaces what stands between the page's two marks for this table."""
        lines = ["| | Pinward | Budget | ZeroClaw | NullClaw |", "|---|---|---|---|---|"]
        for name, value in self.figures.items():
            row = self.rows[name]
            figure = self.show(name, value) + (", **over**" if value > row["budget"] else "")
            cells = [row["title"], figure, self.show(name, row["budget"]), *row.get("peers", ["", ""])]
            lines.append(f"| {' | '.join(cells)} |")
        mark = f"<!-- {self.table} -->"
        block = "\n".join([mark, "", *lines, "", caption, "", mark])
        PAGE.write_text(re.sub(f"{mark}.*{mark}", lambda _: block, PAGE.read_text(), flags=re.DOTALL))

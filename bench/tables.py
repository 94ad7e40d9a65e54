"""Scores the shortest Troupe job beside scikit-learn's defaults, on real tables.

A table passes if Troupe is within 0.02 AUC or 7% RMSE of the better peer, and its log loss or RMSE
is no worse than a constant's. A positive gap means that Troupe trails.
"""

from __future__ import annotations

import argparse
import io
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import measuring
import tables_data
import tables_peers
from jobs import Json
from tables_data import HELD_BACK, TUNING, Table

AUC_MARGIN, RMSE_MARGIN = 0.02, 0.07
HEADER = (
    "Table | Rows | Metric | Constant | Linear | Boosting | Troupe | Gap | Loss / constant's"
    " | Within | Steps | Seconds"
)


def prepare(table: Table, folder: Path) -> Json:
    """Makes the table if need be, and returns the peers' scores on it."""
    kept = folder / "peers.json"
    if not kept.exists():
        tables_data.make(table, folder)
        kept.write_text(json.dumps(tables_peers.measure(table, folder), indent=1))
    return dict(json.loads(kept.read_text()))


def score(table: Table, labels: pd.Series, printed: str) -> Json:
    rows = pd.read_csv(io.StringIO(printed))
    if "prediction" in rows:
        return tables_peers.score_numbers(labels, rows["prediction"].to_numpy())
    probabilities = rows.drop(columns="class")
    probabilities.columns = probabilities.columns.str.removeprefix("probability_")
    if table.has_classes:
        return tables_peers.score_classes(labels, probabilities)
    # Marks of 1 to 5 may fairly be taken for classes. The prediction is then the expected mark.
    marks = probabilities.columns.astype(float).to_numpy()
    return tables_peers.score_numbers(labels, probabilities.to_numpy() @ marks)


def run_troupe(troupe: Path, table: Table, folder: Path, settings: list[str]) -> Json:
    job = {
        "data": {"train": str(folder / "train.csv"), "label": table.label},
        "model": {"hidden_units": [100, 50]},
    }
    test = folder / "test.csv"
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "job.json"
        path.write_text(json.dumps(job))
        flags = [path, f"--model-dir={scratch}/model", *(f"--set={each}" for each in settings)]
        began = time.monotonic()
        trained = measuring.result(troupe, "train", *flags, "--json")
        seconds = time.monotonic() - began
        printed = measuring.output(troupe, "predict", *flags, "--data", test)
    labels = tables_data.read(test, usecols=[table.label])[table.label]
    return score(table, labels, printed) | {"steps": trained["global_step"], "seconds": seconds}


def compare(table: Table, options: argparse.Namespace) -> tuple[list[str], bool]:
    """The table's row, and whether it passes."""
    folder = options.data.resolve() / table.name
    peers = prepare(table, folder)
    constant, linear, boosting = (peers[key]["score"] for key in ("constant", "linear", "boosting"))

    def shown(value: float) -> str:
        return f"{value:.3f}" if value < 100 else f"{value:,.0f}"

    row = [table.name, f"{peers['rows']:,}", "AUC" if table.has_classes else "RMSE"]
    row += map(shown, (constant, linear, boosting))
    try:
        runs = [
            run_troupe(options.troupe.resolve(), table, folder, [f"seed={seed}", *options.set])
            for seed in range(1, options.seeds + 1)
        ]
    except RuntimeError as error:  # One job that diverges should not hide the other tables.
        print(error, file=sys.stderr)
        return [*row, "failed", "", "", "**no**", "", ""], False
    mean = {key: statistics.mean(run[key] for run in runs) for key in runs[0]}
    if table.has_classes:
        gap, margin, form = max(linear, boosting) - mean["score"], AUC_MARGIN, "+.3f"
    else:
        gap, margin, form = mean["score"] / min(linear, boosting) - 1, RMSE_MARGIN, "+.1%"
    relative_loss = mean["loss"] / peers["constant"]["loss"]
    passes = gap <= margin and relative_loss <= 1
    row += [shown(mean["score"]), format(gap, form), f"{relative_loss:.2f}"]
    row += ["yes" if passes else "**no**", f"{mean['steps']:,.0f}", f"{mean['seconds']:.1f}"]
    return row, passes


def main() -> None:
    parser = argparse.ArgumentParser("bench/tables", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--troupe", type=Path, default=measuring.TROUPE, metavar="BINARY")
    add("--data", type=Path, default=measuring.DATA / "tables", metavar="DIR")
    add("--only", metavar="NAMES", help="some of the tables, with commas between them")
    add("--held-back", action="store_true", help="the tables that nothing may be tuned on")
    add("--seeds", type=int, default=1, metavar="N", help="the mean over job seeds 1 to N")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="passed on to troupe")
    options = parser.parse_args()
    tables = {table.name: table for table in (HELD_BACK if options.held_back else TUNING)}
    names = options.only.split(",") if options.only else list(tables)
    if not tables.keys() >= set(names):
        parser.error(f"--only takes some of {','.join(tables)}")
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    if not options.troupe.is_file():
        parser.error(f"{options.troupe} is missing")
    rows, passes = zip(*(compare(tables[name], options) for name in names))
    print(measuring.table(HEADER, rows))
    sys.exit(0 if all(passes) else 1)


if __name__ == "__main__":
    main()

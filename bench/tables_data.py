"""Real tables from Debian's R packages, each split into a train.csv and a test.csv.

They were chosen before Troupe ran on them. Changing the choice to suit a result voids the test.
"""

from __future__ import annotations

import lzma
import sys
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

R_LIBRARIES = Path(sys.prefix) / "debian/usr/lib/R"  # Unpacked by scripts/setup.
TRAIN_SHARE = 0.75


@dataclass(frozen=True)
class Table:
    name: str
    source: str  # As R names it: package::object.
    credit: str
    label: str
    has_classes: bool = False
    ids: tuple[str, ...] = ()  # Integers that are names. Only the peers are told.
    dates: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()


TUNING = (
    Table("pima", "mlbench::PimaIndiansDiabetes2", "NIDDK, via UCI", "diabetes", has_classes=True),
    Table("credit", "modeldata::credit_data", "Belanche Muñoz", "Status", has_classes=True),
    Table("spam", "kernlab::spam", "Hopkins et al., via UCI", "type", has_classes=True),
    Table("churn", "modeldata::mlc_churn", "MLC++ (simulated)", "churn", has_classes=True),
    Table("hpc", "modeldata::hpc_data", "Kuhn and Johnson 2013", "class", has_classes=True),
    Table("letters", "mlbench::LetterRecognition", "Slate, via UCI", "lettr", has_classes=True),
    Table("concrete", "modeldata::concrete", "Yeh 1998", "compressive_strength"),
    Table("ames", "modeldata::ames", "De Cock 2011", "Sale_Price"),
    Table("chicago", "modeldata::Chicago", "Kuhn and Johnson 2019", "ridership", dates=("date",)),
    Table("diamonds", "ggplot2::diamonds", "Wickham", "price"),
    Table("wages", "AER::CPSSW8", "Stock and Watson 2007", "earnings"),
    Table("movielens", "dslabs::movielens", "GroupLens", "rating", ids=("userId", "movieId")),
    # The assessed value is itself an estimate of the price.
    Table("lucas", "spData::house", "LeSage and Pace 2004", "price", leaks=("avalue",)),
)
HELD_BACK = (
    Table("swiss", "AER::SwissLabor", "Gerfin 1996", "participation", has_classes=True),
    Table("lending", "modeldata::lending_club", "Lending Club", "Class", has_classes=True),
    Table("fertility", "AER::Fertility2", "Angrist and Evans 1998", "morekids", has_classes=True),
    Table("satellite", "mlbench::Satellite", "Srinivasan, via UCI", "classes", has_classes=True),
    Table("boston", "MASS::Boston", "Harrison and Rubinfeld 1978", "medv"),
    Table("visits", "AER::NMES1988", "Deb and Trivedi 1997", "visits"),
    Table("lectures", "lme4::InstEval", "ETH Zurich", "y", ids=("s", "d", "dept")),
)


def read_r_object(source: str) -> Any:
    import rdata  # Slow to import, and most runs find the tables made.

    package, name = source.split("::")
    (folder,) = R_LIBRARIES.glob(f"*/{package}/data")
    if not (folder / "Rdata.rdx").exists():
        return rdata.read_rda(folder / f"{name}.rda")[name]
    # In a lazy-load database, an object is 4 bytes of size, then zlib, or "Z" and raw LZMA2.
    start, size = rdata.read_rds(folder / "Rdata.rdx")["variables"][name]
    packed = (folder / "Rdata.rdb").read_bytes()[start + 4 : start + size]
    if packed.startswith(b"Z"):
        plain = lzma.decompress(packed[1:], lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2}])
    else:
        plain = zlib.decompress(packed)
    return rdata.conversion.convert(rdata.parser.parse_data(plain, extension=".rds"))


def make(table: Table, folder: Path) -> None:
    with warnings.catch_warnings(action="ignore"):  # Of R classes that rdata leaves as they are.
        rows = read_r_object(table.source)
    if not isinstance(rows, pd.DataFrame):  # Spatial data has its coordinates apart.
        x, y = np.asarray(rows.coords).T
        rows = rows.data.assign(long=x, lat=y)
    rows = rows.drop(columns=list(table.leaks))
    for column in table.dates:
        rows[column] = pd.to_datetime(rows[column], unit="D")
    # Unlike numpy's newer generators, this one gives the same order in every version.
    rows = rows.iloc[np.random.RandomState(1).permutation(len(rows))]
    cut = round(TRAIN_SHARE * len(rows))
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("train.csv", rows.iloc[:cut]), ("test.csv", rows.iloc[cut:])):
        part.to_csv(folder / name, index=False, float_format="%.15g")  # As R writes numbers.


def read(path: Path, **options: object) -> pd.DataFrame:
    # "None" is a category of Ames, and no missing value.
    return pd.read_csv(path, keep_default_na=False, na_values=[""], **options)

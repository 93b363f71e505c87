"""Make the embedded `bikes` dataset. Its credits are in bikes-credits.md, beside the result.

Get hour.csv from https://doi.org/10.24432/C5W894, and then:
python scripts/make_bikes.py hour.csv
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

RESULT = Path(__file__).parents[1] / "plugins" / "tlkit_datasets" / "bikes.npz"
COLUMNS = {
    "mnth": "month",
    "weekday": "weekday",
    "hr": "hour",
    "workingday": "working_day",
    "weathersit": "weather",
    "temp": "temperature",
    "hum": "humidity",
    "windspeed": "wind",
}


def main(file: str) -> None:
    table = np.genfromtxt(file, delimiter=",", names=True)
    days = np.cumsum(np.diff(table["weekday"], prepend=table["weekday"][0]) != 0)
    arrays: dict[str, Any] = {"columns": list(COLUMNS.values())}
    for code, year in enumerate(("2011", "2012")):
        kept = (table["yr"] == code) & (days % 5 == 0)
        arrays[f"{year}_X"] = np.column_stack([table[name][kept] for name in COLUMNS])
        arrays[f"{year}_y"] = table["cnt"][kept].astype(np.uint16)
        arrays[f"{year}_day"] = days[kept].astype(np.uint16)
    np.savez_compressed(RESULT, **arrays)


if __name__ == "__main__":
    main(sys.argv[1])

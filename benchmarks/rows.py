"""Measurements as rows of a CSV file, added as they arrive, so that a benchmark resumes."""

import csv
from pathlib import Path
from typing import Any


def read(file: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(file.read_text("utf-8").splitlines())) if file.exists() else []


def holds(file: Path, key: dict[str, Any]) -> bool:
    return any(all(row[name] == str(value) for name, value in key.items()) for row in read(file))


def add(file: Path, row: dict[str, Any]) -> None:
    with file.open("a", newline="", encoding="utf-8") as handle:
        writer = csv.DictWriter(handle, list(row), lineterminator="\n")
        if handle.tell() == 0:
            writer.writeheader()
        writer.writerow(row)
    print(*(f"{name}={value}" for name, value in row.items()), flush=True)

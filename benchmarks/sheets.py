"""Time and memory to load and split a large sheet in each format: `python benchmarks/sheets.py [ROWS]`.

Each file is read in a fresh process, so that its peak memory is its own. Exits with 1 if a target is missed.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_SECONDS = 10
TARGET_MB = 1000
EXAMPLE = Path(__file__).parents[1] / "examples" / "word_problems.csv"
MEASURE = """
import json, resource, sys, time
started = time.perf_counter()
from stepdial import BadInput
from stepdial.tasks import load_task, split
try:
    task = load_task(sys.argv[1])
except BadInput:
    task = None
elapsed, load = time.perf_counter() - started, time.process_time()
if task:
    split(task)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
outcome = f"{len(task.questions):,} questions" if task else "refused"
print(json.dumps([elapsed, load, time.process_time() - load, peak, outcome]))
"""


def write_sheets(folder: Path, count: int) -> None:
    import openpyxl
    import pandas as pd

    with EXAMPLE.open(newline="", encoding="utf-8") as file:
        problems = list(csv.DictReader(file))
    frame = pd.DataFrame(problems * (count // len(problems) + 1)).head(count)
    frame["question"] = [f"Problem {number}. {text}" for number, text in enumerate(frame["question"])]
    # All different, so that nothing is gained from remembering an answer already read.
    frame["answer"] = [number + 0.5 for number in range(count)]
    frame.to_csv(folder / "sheet.csv", index=False)
    frame.to_csv(folder / "sheet-cp1252.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    with (folder / "sheet-cp1252.csv").open("a", encoding="cp1252") as file:
        file.write("What does a café crème cost?;;2,50 €\n")
    frame.to_json(folder / "sheet.json", orient="records")
    frame.to_json(folder / "sheet.jsonl", orient="records", lines=True)
    frame.to_parquet(folder / "sheet.parquet")
    frame.to_excel(folder / "sheet.xlsx", index=False)
    choices = frame.assign(A="red", B="green", C="blue", D="grey", answer="green")
    choices.to_csv(folder / "sheet-choices.csv", index=False)
    for name, cell in (("stray-cell.xlsx", "I1048576"), ("too-far-cell.xlsx", "AU1048576")):
        book = openpyxl.Workbook()
        for row in [list(frame), *frame.head(50).to_numpy().tolist()]:
            book.worksheets[0].append(row)
        book.worksheets[0][cell] = "stray"
        book.save(folder / name)
    (folder / "too-many-rows.csv").write_text("question,answer\n" + "What is 1 + 1?,2\n" * 2_000_000)
    with (folder / "too-large.csv").open("wb") as file:
        file.truncate(600_000_000)


def main() -> int:
    if sys.argv[1:2] == ["--write"]:
        write_sheets(Path(sys.argv[2]), int(sys.argv[3]))
        return 0
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        # A child starts with its parent's peak memory, so the parent stays small.
        subprocess.run([sys.executable, __file__, "--write", folder, *(sys.argv[1:2] or ["100000"])], check=True)
        print(f"{'file':<20}{'load s':>8}{'load CPU s':>12}{'split CPU s':>13}{'peak MB':>9}  outcome")
        for path in sorted(Path(folder).iterdir()):
            output = subprocess.run([sys.executable, "-c", MEASURE, path], check=True, stdout=subprocess.PIPE).stdout
            elapsed, load, split, peak, outcome = json.loads(output)
            print(f"{path.name:<20}{elapsed:>8.1f}{load:>12.1f}{split:>13.1f}{peak:>9.0f}  {outcome}")
            wrong_outcome = (outcome == "refused") != path.name.startswith("too-")
            missed |= elapsed > TARGET_SECONDS or peak > TARGET_MB or wrong_outcome
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

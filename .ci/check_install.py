"""Install stepdial outside the checkout with no extras, from a wheel and then from a git URL, and run a sweep."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.loopback import Loopback  # noqa: E402
from tests.planted import peak_at, planted, result_of, served, write_sheet  # noqa: E402


def check(place: Path) -> None:
    def run(*command: object) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"STEPDIAL_HOME": str(place / "home"), "PYTHONPATH": ""}
        return subprocess.run(list(map(str, command)), cwd=place, env=environment, capture_output=True, text=True)

    def succeed(*command: object) -> None:
        if (ran := run(*command)).returncode:
            sys.exit(f"{command} failed:\n{ran.stdout}{ran.stderr}")

    succeed(sys.executable, "-m", "build", "--wheel", "--outdir", place, ROOT)
    venv.create(place / "venv", with_pip=True)
    python, stepdial = place / "venv/bin/python", place / "venv/bin/stepdial"
    sheet = write_sheet(place / "pens.csv")
    installs = {"wheel": [next(place.glob("*.whl"))], "git": ["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"]}
    for name, what in installs.items():
        succeed(python, "-m", "pip", "install", "--quiet", "--no-compile", *what)
        with Loopback(planted(peak_at(2))) as server:
            sizes = ("--steps=2", "--search", 30, "--holdout", 40)
            succeed(stepdial, "record", "--to", server.url, "--out", "calls.jsonl", "--", python, "-c", "")
            succeed(stepdial, "sweep", sheet, *served(server, place / name), *sizes)
        assert result_of(place / name)["best"]["steps"] == 2
        assert (place / name / "report.html").is_file()
        succeed(stepdial, "export", place / name)
        print(f"Installed from {name}: the sweep found the planted length.")

    assert run(python, "-c", "import torch").returncode, "torch was installed without the local extra"
    embedded = run(stepdial, "sweep", "coin")
    assert embedded.returncode and "local" in embedded.stderr and "Traceback" not in embedded.stderr, embedded.stderr


with tempfile.TemporaryDirectory() as folder:
    check(Path(folder))

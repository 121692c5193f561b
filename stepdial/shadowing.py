"""Our packages have everyday names, so a user's own `strategies.py` can stand in the way of ours."""

from importlib.util import find_spec
from pathlib import Path

from stepdial.errors import BadInput


def check_not_shadowed() -> None:
    installed_in = Path(__file__).resolve().parents[1]
    for name in ("signatures", "strategies", "programs"):
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != installed_in / name:
            raise BadInput(
                f"{spec.origin} shadows stepdial's own `{name}` package. Rename it (to my_{name}, say), "
                "or run from another folder."
            )

from tests.sweep.conftest import no_report, out, sheet, stepdial  # noqa: F401

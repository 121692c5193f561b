"""The report of `stepdial paper`. A cell is one source on one model."""

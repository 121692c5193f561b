"""The report of `stepdial paper`."""

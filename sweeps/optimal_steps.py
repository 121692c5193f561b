"""`python -m sweeps.optimal_steps SOURCE...`, the same as `stepdial sweep SOURCE...`."""

from sweeps.cli import sweep_only

if __name__ == "__main__":
    sweep_only()

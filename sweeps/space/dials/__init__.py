"""One file a dial."""

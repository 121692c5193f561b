"""Logging the calls that any program makes to a model, through a proxy on loopback."""

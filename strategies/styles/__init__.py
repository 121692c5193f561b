"""Styles: each writes the whole reasoning of a demo again, shorter."""

"""A sweep of several sources: an ordinary run for each, under one set of caps, and one table of their best lengths."""

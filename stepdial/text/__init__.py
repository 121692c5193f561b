"""Reading plain text: sentences and numbers."""

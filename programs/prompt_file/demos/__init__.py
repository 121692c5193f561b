"""Finding the demos in a prompt, and writing it again with others."""

"""A user's own prompt file: reading it, finding its demos, sending it word for word, and writing it back."""

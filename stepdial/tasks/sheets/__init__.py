"""Reading a user's sheet: bytes, then tables, then columns, then gold answers."""

"""A measured prompt in the forms that other tools read."""

"""Finding which variables to keep."""

"""Size against error for every way of making an archive smaller, on the user's own data."""

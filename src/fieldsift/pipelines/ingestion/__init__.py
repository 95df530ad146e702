"""Open the archive, describe it, and stop on what would spoil a result."""

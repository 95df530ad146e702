"""What a transfer model looked at to rebuild a variable, at a place and a time."""

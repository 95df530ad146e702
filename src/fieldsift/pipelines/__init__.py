"""One folder per pipeline: thin nodes, and their wiring."""

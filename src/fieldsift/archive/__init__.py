"""Files as people have them, to one canonical form and back."""

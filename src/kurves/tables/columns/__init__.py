"""What kind of column each is, and how to read its cells."""

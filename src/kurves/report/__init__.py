"""Records as a page, terminal text and files."""

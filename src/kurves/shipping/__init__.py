"""The model that ships: what it carries, its file, and how new rows differ from its own."""

"""Build a KNN baseline and its rivals on a table, and gather the evidence to judge them."""

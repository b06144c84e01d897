"""Features to the coordinates in which distances are measured."""

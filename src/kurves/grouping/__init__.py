"""Detection of related rows, which must share a fold and count as one unit in intervals."""

"""Exact nearest-neighbour search among rows of numbers, here or on a cluster."""

"""Signals and rules as plugins: their parameters, finding them, and running users' code."""

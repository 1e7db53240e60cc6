"""The compiled arithmetic of the built-in models."""

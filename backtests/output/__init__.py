"""Output folders: writing one whole, reading it back, and counting the tries beside it."""

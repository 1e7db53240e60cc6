"""The review of a journal."""

"""The decision after the last bar, and the journal that keeps one for each evening."""

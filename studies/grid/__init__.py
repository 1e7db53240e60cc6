"""From lists and ranges of settings to variants that are ready to run."""

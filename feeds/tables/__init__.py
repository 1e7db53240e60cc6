"""From files and DataFrames to named columns of dates, numbers and text."""

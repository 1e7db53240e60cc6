"""A study in a terminal and as report.html."""

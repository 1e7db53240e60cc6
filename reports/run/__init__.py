"""One run in a terminal, a notebook and report.html."""

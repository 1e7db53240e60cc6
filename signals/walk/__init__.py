"""Walking a signal forward: its refits, its table of forecasts, and the store of finished refits."""

"""Statistics of forecasts: accuracy, ranks, and signs of look-ahead."""

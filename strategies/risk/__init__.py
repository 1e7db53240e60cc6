"""What trading risks: volatility, and moving the price."""

"""What a model learns from: lagged returns, and the return that it is to forecast."""

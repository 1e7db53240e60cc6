"""Chen, "Stock Price Prediction via Deep Belief Networks"."""

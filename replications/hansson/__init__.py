"""Hansson, "On stock return prediction with LSTM networks"."""

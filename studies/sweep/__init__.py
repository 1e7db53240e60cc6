"""Forecasting and trading every variant."""

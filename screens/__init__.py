"""Formulas on their own: their values, and which of them predict anything."""

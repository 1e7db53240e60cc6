"""Golovachev's Levenberg-Marquardt and Haken networks on 30 stocks."""

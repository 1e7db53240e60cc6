"""From tables to prices on one calendar, adjusted and checked."""

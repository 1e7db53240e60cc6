"""What a finished study shows."""

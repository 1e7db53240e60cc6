"""Statistics of an account: performance, luck, and other costs and fills."""

"""Small neural networks, trained as stacks. Only `base` imports without torch."""

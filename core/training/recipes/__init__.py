"""How each model is trained and judged."""

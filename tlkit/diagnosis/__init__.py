"""What changed between two domains, how far to trust a model, and which rows to label."""

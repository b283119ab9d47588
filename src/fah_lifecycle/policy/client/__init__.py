"""Pure: what the folding client is doing, and what to ask of it."""

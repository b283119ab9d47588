"""Pure: what should be true, why, and until when."""

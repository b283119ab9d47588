"""What we tell people and programs."""

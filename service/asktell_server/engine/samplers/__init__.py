"""Ways to fill a batch."""

"""What one job keeps for the next: the file, and how a new batch joins it."""

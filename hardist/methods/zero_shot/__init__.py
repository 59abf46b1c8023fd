"""`zero-shot`: classes told apart by their names alone."""

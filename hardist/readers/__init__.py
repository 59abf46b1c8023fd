"""Read video frames and poses from files."""

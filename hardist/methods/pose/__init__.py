"""`pose`: three views of a skeleton's movement."""

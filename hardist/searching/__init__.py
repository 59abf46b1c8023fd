"""Footage without labels: searching it, naming classes in words, and choosing what to label."""

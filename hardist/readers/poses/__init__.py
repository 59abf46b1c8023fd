"""Pose files, a small module for each format."""

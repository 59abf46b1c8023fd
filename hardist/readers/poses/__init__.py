"""Pose files: `formats` load them as `Tracks`, `settling` says what a set of them is, and `reading` makes features."""

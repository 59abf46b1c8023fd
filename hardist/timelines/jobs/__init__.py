"""The stages of the jobs on long recordings."""

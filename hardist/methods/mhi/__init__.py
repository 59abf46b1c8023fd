"""`mhi`: motion history images and their moments."""

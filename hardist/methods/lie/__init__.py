"""`jp` and `lie`: skeletons as warped curves."""

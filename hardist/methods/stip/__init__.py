"""`stip`: space-time interest points and a bag of words."""

"""`isa`: stacked independent subspace analysis."""

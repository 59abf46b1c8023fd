"""How often and how long each action happens: totals, their intervals, and comparisons of conditions."""

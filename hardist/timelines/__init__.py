"""What happened when in long recordings: the head that finds it, its jobs, and the totals drawn from it."""

"""`motion`: dense trajectories as Fisher vectors."""

"""What a job keeps in OUT: features, checkpoints, models and its claim."""

"""Where the clips are, what they are called and how they are split into folds."""

"""From the features of a long recording to its timeline."""

"""`dbn-hmm`: a deep belief network under HMMs."""

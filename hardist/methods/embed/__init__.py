"""`embed`: a frozen pretrained network."""

"""What several methods do to pictures and to bodies: arrays in, arrays out."""

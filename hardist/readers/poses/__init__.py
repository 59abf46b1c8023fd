"""Read pose files: `formats` loads `Tracks`, `settling` infers the settings, and `reading` makes features."""

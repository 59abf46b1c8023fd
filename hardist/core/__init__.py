"""What every part uses: clips, the declared types, settings and the pool."""

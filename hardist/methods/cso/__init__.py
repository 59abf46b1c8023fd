"""`jp-cso` and `lie-cso`: features chosen by a chicken swarm."""

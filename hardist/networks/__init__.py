"""Pretrained networks: their weights and the back ends that run them."""

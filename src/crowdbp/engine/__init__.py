"""Shards of tasks, and the one loop that sweeps over them."""

"""Models, and the one loop over shards that fits them."""

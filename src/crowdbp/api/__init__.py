"""The public calls, a module each. `fitting` is where those that fit a model begin."""

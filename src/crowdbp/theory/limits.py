"""The ranges of the numbers that users give to the simulator, the planner and the oracles."""

MAX_PER_TASK = 200  # in a plan; by then the sampled errors are too small to estimate
MAX_PER_WORKER = 10**9
MAX_DEPTH = 1000

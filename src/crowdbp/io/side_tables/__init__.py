"""The small tables beside the answers: gold, review sheets, pairs and the tasks' columns."""

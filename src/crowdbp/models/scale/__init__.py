"""The model of ordered and numeric answers: answer = offset + gain * score + noise."""

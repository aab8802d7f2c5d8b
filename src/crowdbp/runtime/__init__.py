"""What everything else stands on: array types, compiling, vectors, memory and progress."""

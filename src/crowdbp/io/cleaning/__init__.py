"""The rules that hold for every input: ids, classes, grades, ticks, repeats and gold."""

"""The exports of labelling platforms, a module each."""

"""Turns a fitted question into tables and a summary, in the user's own words and library."""

"""The analysis levels, as short recipes."""

"""Samples processes from outside, with no code in them. `native/outside/` does the work."""

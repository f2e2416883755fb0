"""Finds a module's debug files, and what they say about its addresses."""

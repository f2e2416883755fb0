"""Recordings, profiles and their outputs. Knows files, never processes or the terminal."""

"""The flame graph: one HTML file that works offline."""

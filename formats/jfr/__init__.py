"""The JFR format: its description, its reader and its writer."""

"""A copy of a recording that is fit to share: only text that is known to be safe is kept."""

"""A package, for names that have one."""

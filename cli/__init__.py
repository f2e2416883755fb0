"""The `jfrtool` command: a module per subcommand."""

"""What the tests share: the installed command, other readers, and builders of inputs."""

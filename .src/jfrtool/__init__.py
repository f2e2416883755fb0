"""Record a running program into JFR, and convert any JFR recording."""

"""oneDNN's verbose logs, of any generation."""

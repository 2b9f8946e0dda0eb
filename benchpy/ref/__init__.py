"""Pure numpy references. Nothing here calls oneDNN."""

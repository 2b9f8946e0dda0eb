"""Plain data that the other packages exchange. Imports neither them nor numpy."""

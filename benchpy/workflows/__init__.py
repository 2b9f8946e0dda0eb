"""One module for each use of benchpy. A workflow checks its input, and then gives records."""

"""A reference for any graph, chained from those of the primitives."""

"""The catalogue of oneDNN's known bugs, and the recognition of a failure as one of them."""

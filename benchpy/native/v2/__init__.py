"""The API of oneDNN 1.x and 2.x."""

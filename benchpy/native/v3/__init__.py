"""The API of oneDNN 3.x."""

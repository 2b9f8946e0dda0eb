"""Text to data. Knows neither the library nor any particular driver."""

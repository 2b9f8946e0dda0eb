"""From the records of a verbose log to problems, and back to where the time went."""

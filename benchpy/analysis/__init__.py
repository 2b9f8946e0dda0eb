"""What results say together: rows, speed-ups, ranks, totals, curves, histories and changes."""

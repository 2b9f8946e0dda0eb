"""What a run's results say together. Every format shows these sections."""

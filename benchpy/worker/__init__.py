"""What runs in a worker process: creation, verification and the timing loop."""

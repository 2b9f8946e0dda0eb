"""The parent's side of the workers: starting them, and scheduling verification and timing."""

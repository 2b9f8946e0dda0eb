"""Worker processes and the manager that schedules them."""

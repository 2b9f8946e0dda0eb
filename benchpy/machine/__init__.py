"""What this machine has: its CPU, cores, caches and memory, within any limits of a container."""

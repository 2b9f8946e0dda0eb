"""Stand-ins for a library and its API, which write down each call in C and execute nothing."""

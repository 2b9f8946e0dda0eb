"""The figures by which benchpy and its C programs tell a leak.

A step is repeated in rounds, and leaks if every round leaves more memory in use. Pools and free
lists fill in some rounds, but a leak grows in all.
"""

ROUNDS = (8, 8, 16, 32, 64, 256)  # the steps of each; the first only warms up
LEAST_LEAK = 16  # bytes each time: less than malloc ever takes
# A round that gives memory back is repeated, since one arena would hide hundreds of leaked pages.
TRIES_OF_A_ROUND = 4

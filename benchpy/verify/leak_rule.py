"""The figures by which benchpy and its C programs tell a leak.

A step is repeated in rounds, and leaks if every round leaves more memory in use. Pools and free
lists fill in some rounds, but a leak grows in all.
"""

# The steps of each; the first only warms up. Free lists may fill for a hundred steps, and a new
# arena may fall into any round, so several rounds come after that.
ROUNDS = (8, 8, 16, 32, 64, 64, 64, 256)
LEAST_LEAK = 16  # bytes each time: less than malloc ever takes
# A round that gives memory back is repeated, since one arena would hide hundreds of leaked pages.
TRIES_OF_A_ROUND = 4

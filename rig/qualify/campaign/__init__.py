"""A long run of the reference engine on one sink, under a seeded stream of proven faults."""

"""Ways to break a running job, each of which leaves proof that it fired."""

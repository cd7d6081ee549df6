"""What a run writes down, and the result that is judged from it."""

"""Side-by-side measurements. Each public module here is one benchmark, with a `run` function."""

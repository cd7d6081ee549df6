"""One module for each protocol, each with a `Dialect`."""

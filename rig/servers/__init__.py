"""Install, start, share, pause, restart and stop real servers."""

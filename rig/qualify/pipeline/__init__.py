"""A user's command as the subject of a trial: its resources, processes, input and output."""

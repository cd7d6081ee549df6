"""A sink on the reference cluster as the subject of a trial, for campaigns and scenarios."""

"""What a run is asked to do: its options, and the job that they describe."""

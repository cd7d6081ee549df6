"""HTTP as a pipeline's input and output: webhooks that it receives, and an API that it calls."""

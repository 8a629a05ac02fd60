"""The use cases. Each owns its transactions."""

"""What runs next in a study with a fidelity, and how far. All of it is replayed from the trials."""

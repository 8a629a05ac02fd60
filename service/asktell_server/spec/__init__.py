"""What users declare, send and get back: plain data that validates itself."""

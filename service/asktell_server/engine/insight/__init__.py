"""What a study's model says to people. No suggestion depends on anything here."""

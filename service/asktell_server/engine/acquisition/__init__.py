"""How much a setting promises, and the search for the one that promises most."""

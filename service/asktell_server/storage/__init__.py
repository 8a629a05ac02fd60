"""Tables and queries. Nothing else speaks SQL."""

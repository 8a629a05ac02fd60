"""Surrogates: what the results say about settings not yet tried."""

"""The mathematics: pure functions of a definition, its trials and a small stored state.

The engine minimizes, and works on points: a setting as one number per parameter (see `space`).
"""

"""Trials as the rows of a spreadsheet, and back. Nothing here touches the database."""

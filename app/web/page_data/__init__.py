"""Builds the JSON data from which the viewer and the HTML report draw their pages."""

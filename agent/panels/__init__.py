"""Panels: several judges that vote, at once or in stages."""

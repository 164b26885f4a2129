"""Fitted weights, which combine the judge's scores and the tools' evidence to predict people's ratings."""

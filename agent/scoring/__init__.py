"""Turns a judge's reply into scores: parses it, weights it by token probabilities, combines panel votes."""

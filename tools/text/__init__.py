"""Text processing that the tools share: normalisation, sentences, claims, numbers and sources."""

"""Adapters that use a judge in other frameworks. Importing this package imports none of them."""

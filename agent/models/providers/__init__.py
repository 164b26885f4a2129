"""What Amicus knows of each provider: its hosts, its quirks and how it words its errors.

Each module here sets `PROVIDER`, so a new provider is one new file. One that has an API of its own also sets
`ADAPTER`, and has its prefix in `agent/model_prefixes.py`. It imports its SDK only when a judge needs it.
"""

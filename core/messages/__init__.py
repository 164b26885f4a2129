"""Chat messages: `model` defines them, `parser` reads other tools' formats, `transcript` makes text."""

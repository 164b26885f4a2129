"""The command line and other front ends. They hold no logic of their own."""

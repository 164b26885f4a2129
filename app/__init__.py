"""The ways to use Amicus other than the Python API: the command line, the web front ends and the adapters."""

"""The web front ends: the viewer of runs, the HTML report, and the service that grades posted items."""

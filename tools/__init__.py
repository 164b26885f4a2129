"""Assistant evaluators: what a judge can consult."""

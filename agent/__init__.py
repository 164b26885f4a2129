"""The LangGraph judge, and its access to models. Start reading at `graph.py`."""

"""Access to the judge's model: an endpoint, the embedded judge or any LangChain chat model."""

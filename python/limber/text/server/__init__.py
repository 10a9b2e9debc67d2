"""The OpenAI protocol, over a limber.LLM."""

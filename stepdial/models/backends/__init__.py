"""The ways to reach a model. Each makes one attempt at one request, and the client decides what follows."""

"""Asking prompts questions, and turning the replies into scores and costs."""

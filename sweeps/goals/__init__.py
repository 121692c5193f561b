"""The goals: how to rank, whom to test on held-out questions, and what to ship."""

"""Spending the search questions: racing the candidates, proposing mixes, and keeping the Optuna study."""

"""The search: the run's Optuna study, the sampler that proposes its trials, and the race that prunes them."""

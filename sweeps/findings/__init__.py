"""What a sweep has found: the replies as scorecards, broken down by part, and weighed by later labels."""

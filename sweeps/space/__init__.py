"""What a sweep compares: candidates, the dials that define them, and the templates that make them programs."""

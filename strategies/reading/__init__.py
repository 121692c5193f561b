"""What the templates and guards can read in a demo: numbers, equations, clauses and the parts of a question."""

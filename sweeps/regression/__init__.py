"""`stepdial test`: asking a shipped prompt its questions afresh, to see whether it has got worse."""

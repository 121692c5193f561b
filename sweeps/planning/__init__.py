"""Everything that is settled before the first call: the candidates, the sizes, the caps and the forecast."""

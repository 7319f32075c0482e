"""Shell completion: `shells` speaks to each shell, `candidates` says what may come next, and `labels` finds targets."""

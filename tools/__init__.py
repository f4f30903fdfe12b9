"""Programs for developers: generators, and the comparison with syncval on random paths."""

"""Models a frame in time: each piece of work starts as early as its dependencies allow."""

"""What runs inside the worker process. Nothing outside it may import this."""

"""What a program needs before it can run. Each repair is listed in the result."""

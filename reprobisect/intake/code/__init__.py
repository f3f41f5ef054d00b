"""Finding the code among the words, and joining it into programs."""

"""From a file to its passages, and from the words to what they claim."""

"""What the commands do. `cli.py` imports these only once it knows which one runs, so that `--help` is quick."""

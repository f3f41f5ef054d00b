"""The only code that runs in the environment under test.

It runs on Python 3.7 and up, with the standard library and, only where the program does, torch.
"""

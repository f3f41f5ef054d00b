"""What is pasted above a program, so that its repro needs no other file. It is never imported.

A program gets only the definitions that it needs. They keep to a few odd names, and import late, since the program
may set variables before it imports torch.
"""

"""Native grafts: C++ files that are compiled alone, against a wheel's headers, and take the place of its own code.

`sources` and `units` say what to compile, and `compiler` does so. `listing`, `comparison` and `replacement` find
the functions that a change reaches, `linking` ties those to the wheel, and `grafter` makes targets of it all. `trial`
judges a change against its control, and `commits` searches a history with that.
"""

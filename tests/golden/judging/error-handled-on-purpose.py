import gadget

try:
    gadget.stride(-1)
except ValueError:
    pass
print("went on")
